"""What a reader does with the HTML report, in Chromium and Firefox. Most of the traces are scripted."""
import re
import shlex
import time
from unittest.mock import ANY

import pytest
from pytest import approx

from beds import ROOT, Simulator, program
from browsers import DOWN, ENTER, ESCAPE
from intel_tools import with_iga
from loops import Player
from scripted import MS, Script, at, write
from viewers import page_data, time_ns, write_page

COMPILING, LAUNCHING = 0, 3
TIMING_AND_SITES = 257


def host_span(script, activity, start, length, **more):
    script.add("host_span", start_ns=at(start), duration_ns=round(length * MS), activity=activity, **more)


@pytest.fixture(scope="module")
def plain(module_lab):
    """Four launches and a copy from 100 to 900 ms. The gaps are 200 ms of compiling and 50 ms of host code. The stack
    of call N is the address N in a library that is gone, so its place is the function app+0xN."""
    script = Script(kernels=("solve", "smooth"))
    script.add("collecting", time_ns=at(0), features=TIMING_AND_SITES)
    script.add("mapping", start=0x1000, end=0x2000, load_bias=0x1000, path="/gone/app")
    calls = ["zeModuleCreate", "zeCommandListAppendMemoryCopy", "zeCommandListAppendLaunchKernel"]
    for number, name in enumerate(calls, 1):
        script.add("stack", id=number, addresses=[0x1001 + number])
        script.add("function", id=number, name=name)
    script.launch(1, 100, 200)
    script.launch(2, 300, 100)
    host_span(script, COMPILING, 400, 200, function=1, stack=1)
    script.launch(1, 600, 100)
    host_span(script, LAUNCHING, 700, 0.01, function=2, stack=2)
    script.launch(99, 700, 50, queue=2, bytes=1000)
    script.launch(2, 800, 100, submitted=799.99)
    host_span(script, LAUNCHING, 799.99, 0.01, function=3, stack=3)
    return write_page(module_lab, write(module_lab.folder / "plain", script))


def job_page(lab, count, change=lambda rank, script: None):
    """Each rank runs two kernels for 300 ms together, give or take some nanoseconds, and compiles for 10 ms."""
    scripts = [Script(kernels=("solve", "smooth"), pid=rank + 1, rank=rank, world_size=count) for rank in range(count)]
    for rank, script in enumerate(scripts):
        host_span(script, COMPILING, 0, 10)
        script.launch(1, 400, 200 + rank * 0.000206)
        script.launch(2, 601, 100)
        script.launch(99, 702, 1, queue=2, bytes=1000)
        change(rank, script)
    return write_page(lab, write(lab.folder / f"job{len(lab.runs)}", *scripts))


@pytest.fixture(scope="module")
def jobs(module_lab):
    return {
        "equal": job_page(module_lab, 4),
        "more work": job_page(module_lab, 4, lambda rank, script: rank == 2 and script.launch(2, 703, 150)),
        "compiles": job_page(module_lab, 4, lambda rank, script: rank == 1 and host_span(script, COMPILING, 10, 380)),
        "host code": job_page(module_lab, 4, lambda rank, script: script.launch(2, 990 if rank == 3 else 704, 1)),
        "eight": job_page(module_lab, 8)}


@pytest.fixture(scope="module")
def imports(module_lab):
    """Made-up counters in unitrace's form: a product on XMX at a low clock, a copy at 88.5% of a Max 1550's
    bandwidth, and a kernel of one thread. The pages are of an import without --device, and of one with it."""
    columns = ["Kernel", "GlobalInstanceId", "SubDeviceId", "GpuTime[ns]", "GpuCoreClocks[cycles]",
               "AvgGpuCoreFrequencyMHz[MHz]", "GpuSliceClocksCount[events]", "GPU_MEMORY_BYTE_READ[bytes]",
               "GPU_MEMORY_BYTE_WRITE[bytes]", "XVE_ACTIVE[%]", "XVE_STALL[%]", "XVE_THREADS_OCCUPANCY_ALL[%]",
               "XVE_INST_EXECUTED_ALU0_ALL[events]", "XVE_INST_EXECUTED_ALU0_ALL_UTILIZATION[%]",
               "XVE_INST_EXECUTED_ALU1_ALL[events]", "XVE_INST_EXECUTED_ALU1_ALL_UTILIZATION[%]",
               "XVE_INST_EXECUTED_XMX_ALL_UTILIZATION[%]"]
    lines = ["=== Device #0 Metrics ===", "", ",".join(columns)]
    for name, ms, mhz, gbps, active, stall, occupancy, alu, xmx in [
            *(("product[SIMD16 {56; 1; 1} {128; 4; 1}]", 30, mhz, 100, 93, 6, 50, 1, 90) for mhz in (1100, 900, 700)),
            ("stream[SIMD32 {4096; 1; 1} {256; 1; 1}]", 2, 1600, 885, 7, 90, 96, 4, 0),
            ("single[SIMD32 {1; 1; 1} {32; 1; 1}]", 8, 1600, 1, 0.1, 0.1, 0.03, 0.1, 0)]:
        cycles = ms * mhz * 1000
        values = [len(lines), 0, ms * MS, cycles, mhz, cycles, gbps * ms * MS, 0, active, stall, occupancy,
                  *2 * [round(448 * cycles * alu / 100), alu], xmx]
        lines.append(",".join([f'"{name}"', *map(str, values)]))
    (module_lab.folder / "counters.csv").write_text("\n".join(lines) + "\n")
    module_lab.zeprof("import", "counters.csv", "-o", "unnamed.zeprof")
    module_lab.zeprof("import", "counters.csv", "-o", "named.zeprof", "--device", "Max 1550")
    return {name: write_page(module_lab, f"{name}.zeprof") for name in ("unnamed", "named")}


@pytest.fixture(scope="module")
def long_run(module_lab):
    """More launches than a timeline holds: one every 10 µs. The page leaves another kernel out."""
    script = Script(ends=700)
    for index in range(64_000):
        script.launch(1, index / 100, 0.005)
    script.launch(2, 335, 1, queue=2)
    return write_page(module_lab, write(module_lab.folder / "a long run", script), "--exclude", "^b$|it's")


@pytest.fixture(scope="module")
def loop(module_lab):
    """A kernel and 2 s of compiling, and then 40 steps of 10 ms. Step 23 has 30 ms more of host code."""
    player = Player()
    player.run("set_up", 1)
    player.wait()
    player.span(COMPILING, 2000)
    for step in range(1, 41):
        for kernel, length in ("embed", 1), ("attend", 2.5), ("attend", 2.5):
            player.run(kernel, length)
        player.wait()
        player.work(34 if step == 23 else 4)
    return write_page(module_lab, write(module_lab.folder / "loop", player.exit()))


@pytest.fixture(scope="module")
def one_in_five(module_lab):
    run = module_lab.record([program("exports/named-kernels"), 200, "gemm"], Simulator("[kernel *]\nduration=1ms"),
                            options=["--collect", "timing,stacks", "--time-one-in", 5])
    return write_page(module_lab, run.trace)


@pytest.fixture(scope="module")
def compiled(module_lab):
    """The example with kernels from Intel's compiler, and so with source lines."""
    run = module_lab.record([program("examples/zeprof-example"), 3], Simulator(ROOT / "tools/examples/demo.scenario"),
                            ["--collect", "stalls"], env={"SIMGPU_OCLOC": ROOT / "tools/simgpu/unpacked-ocloc"})
    return write_page(module_lab, run.trace, "--kernel", "follow_chain", env=with_iga())


def test_back_leads_from_a_kernel_to_the_report_and_forward_to_the_kernel(page, plain):
    page.open(plain)
    page.click("nav a", "Kernels")
    page.click("#kernels .link", "smooth")
    page.driver.back()
    page.until(lambda: not page.dialog_title())
    assert page.address() == "#kernels" and page.all("main")
    page.driver.forward()
    assert page.until(page.dialog_title) == "smooth"
    page.click("dialog button", "Close")
    page.until(lambda: page.address() == "#kernels")
    page.driver.back()
    assert page.address() == "" and page.all("main") and not page.dialog_title()


def test_another_address_closes_the_dialog(page, plain):
    page.open(plain)
    page.click("#kernels .link", "smooth")
    page.run("location.hash = '#timeline'")
    page.until(lambda: not page.dialog_title())
    page.painted()
    assert page.address() == "#timeline"


def test_a_kernels_frame_in_the_flame_graph_leads_to_the_kernel(page, one_in_five):
    page.open(one_in_five)
    page.click(".flame button", "main")
    assert "Open this kernel" not in page.texts("#flame button")
    page.click(".flame button", "gemm")
    page.click("#flame button", "Open this kernel")
    assert page.dialog_title() == "gemm"


def test_untimed_launches_are_estimates_everywhere_and_never_look_idle(page, one_in_five):
    page.open(one_in_five)
    (row,), ((_, _, time, share),) = page.table("#kernels"), page.cells("#where .shares li")
    tiles = page.tiles("#summary")
    for text in row["Time"], time, tiles["Kernel time"][0], page.text("#flame .row").split(": ")[1]:
        assert text.startswith("~") and time_ns(text) == approx(200 * MS, rel=0.01)
    assert share[0] == row["Mean"][0] == row["Share"][0] == "~" and row["Launches"] == "200"
    assert tiles.get("GPU busy", "~")[0].startswith("~") and "Idle" not in page.text("#where")
    assert re.search(r"Measured: \d\d of 200 launches timed", page.text("#where"))
    assert "it is not idle" in page.text("#timeline .caution") and "longest gaps" not in page.text("#timeline")
    point, tooltips = page.lane("Kernels"), set()
    for step in range(1, 9):
        page.mouse(point(step / 9))
        tooltips.add(page.text(".tooltip strong"))
    assert tooltips - {"gemm"} == {"Not known"}


def test_at_1024_pixels_instructions_are_whole_and_source_keeps_its_indentation(page, compiled):
    page.open(compiled, width=1024)
    page.click("#kernels .link", "follow_chain")
    lines = (ROOT / "tools/examples/example_kernels.cl").read_text().splitlines()
    shown = {int(row[-2]): row[-1] for row in page.cells("[aria-label=Source] tr.opens")}
    assert shown == {number: lines[number - 1] for number in shown} and len(shown) > 5
    assert page.run("return [...document.querySelectorAll('.listing')].map((it) => it.scrollWidth - it.clientWidth)") \
        == [0, 0]
    cell = page.find("[aria-label=Assembly] td:last-child", "send")
    assert page.box(cell)["width"] > 500 and not any("…" in text for text in page.texts(".listing td"))


def test_equal_ranks_are_balanced_and_their_sums_are_called_sums(page, jobs):
    page.open(jobs["equal"], "#ranks")
    tiles = page.tiles("#ranks")
    assert tiles["Load"][0] == "Balanced" and "Slowest rank" not in page.text("#ranks") and not page.all(".lag")
    assert [(row["Rank"], row["Kernel time"], row["Compiling"]) for row in page.table("#ranks")] == \
        [(str(rank), "300.0 ms", "10.0 ms") for rank in range(4)]
    assert page.tiles("#summary")["Kernel time"] == ["1.20 s", "8 launches, summed over 4 ranks"]
    for part in "#where", "#kernels", "#copies":
        assert "summed over 4 ranks" in page.text(part)


@pytest.mark.parametrize("job, rank, sentence", [
    ("more work", 2, "150.0 ms more on GPU work than the typical rank's 301.0 ms (+50%)."),
    ("compiles", 1, "380.0 ms more compiling than the typical rank's 10.0 ms"),
    ("host code", 3, "286.0 ms more in host code")], ids=["work", "compiling", "host code"])
def test_a_slow_rank_comes_with_its_margin_and_its_cause(page, jobs, job, rank, sentence):
    page.open(jobs[job], "#ranks")
    assert page.tiles("#ranks")["Slowest rank"] == [str(rank), f"by {sentence[:8]}"]
    assert f"Rank {rank} spends {sentence}" in page.text("#ranks .lag") == page.text("#advice .lag")
    assert page.texts("#ranks .lag .link") == (["smooth"] if job == "more work" else [])


def test_the_lanes_of_eight_ranks_line_up_with_the_axis(page, jobs):
    page.open(jobs["eight"], "#timeline")
    assert page.run("const lanes = document.querySelector('.lane-scroll');"
                    "return lanes.scrollHeight > lanes.clientHeight && lanes.offsetWidth > lanes.clientWidth")
    edges = [(box["left"], box["right"]) for box in map(page.box, page.all("#timeline .u-over"))]
    assert len(edges) == 3 and len(set(edges)) == 1


def test_the_roofline_says_why_a_kernel_and_the_roof_are_missing(page, imports):
    page.open(imports["named"], "#roofline")
    assert "no roof" not in page.text("#roofline")
    page.open(imports["unnamed"], "#roofline")
    kernel, roof = page.texts("#roofline .caution")
    assert all(part in kernel for part in ("product", "90.0%", "XMX", "--group ComputeBasic,VectorEngine138"))
    assert "no roof" in roof and "--device" in roof
    assert [row["Kernel"] for row in page.table("#roofline")] == ["single", "stream"]


def test_the_summary_and_the_table_have_every_finding(page, imports):
    page.open(imports["named"])
    expected = {"product": {"compute-bound", "throttled"}, "single": {"underfilled"}, "stream": {"bandwidth-bound"}}
    headings = page.texts("#advice .finding summary")
    for row in page.table("#kernels"):
        for rule in expected.pop(row["Kernel"]):
            assert rule in row["Findings"] and any(row["Kernel"] in it and rule in it for it in headings)
    gains_ns = [time_ns(text) for text in page.texts("#advice .gain strong")]
    assert gains_ns == sorted(gains_ns, reverse=True) and len(gains_ns) > 1 and "throttled" in headings[0]
    assert not expected and "A launch has 1 thread in 1 group" in page.text("#advice")


def test_the_summary_has_the_caveats_of_the_text_report(page, lab):
    script = Script(ends=None)
    script.launch(1, 0, 100)
    script.launch(2, 100, None)
    script.add("warning", text="counters are off: another tool has them")
    script.add("sensor", id=1, device=1, name="throttle_reasons", unit="")
    for ms in range(0, 101, 10):
        script.add("reading", sensor=1, time_ns=at(ms), value=2)
    page.open(write_page(lab, write(lab.folder / "cut", script)))
    for caveat in ("1 process did not finish", "in flight at the end: b", "throttled 100% of the time",
                   "Warning: counters are off: another tool has them", "Measured: 1 of 2 launches timed"):
        assert caveat in page.text("#summary")


def test_a_tie_is_rounded_as_the_finding_beside_it_rounds_it(page, imports):
    page.open(imports["named"])
    page.click("#kernels .link", "stream")
    assert page.tiles("dialog")["GB/s"] == ["885", "88% of peak"] and "885 GB/s, 88% of" in page.text("dialog .finding")


def test_gaps_are_listed_with_their_causes_and_zoomed_to_and_described_under_the_pointer(page, plain):
    page.open(plain)
    page.mouse(page.lane("Kernels")(0.5))
    assert page.texts(".tooltip > *") == ["Gap", "200.0 ms, from 400 ms", "compiling", "app+0x1"]
    page.mouse(page.lane("Kernels")(0.78))
    assert not page.text(".tooltip"), "the copy keeps the GPU busy"
    assert [list(row.values())[:4] for row in page.table("#timeline")] == [
        ["200.0 ms", "400 ms", "compiling", "app+0x1"], ["50.0 ms", "750 ms", "host code", "app+0x2 to app+0x3"]]
    page.find("#timeline td .link", "50.0 ms").send_keys(ENTER)
    assert page.view_ns() == (725 * MS, 100 * MS)
    assert [(row["Idle"], row["Cause"], row["Where"], row["Call"]) for row in page.table("#idle")[:3]] == [
        ("200.0 ms", "compiling", "app+0x1", "zeModuleCreate"), ("50.0 ms", "only copying", ANY, ANY),
        ("50.0 ms", "host code", "app+0x2 to app+0x3", "zeCommandListAppendMemoryCopy")]


def test_a_long_start_up_leaves_the_headline_and_the_timeline_to_the_steady_state(page, loop):
    page.open(loop)
    tiles = page.tiles("#summary")
    assert tiles["GPU busy"] == [f"{100 * 6 * 39 / (39 * 10 + 30):.0f}%", "in the steady state"]
    assert tiles["Start-up"] == ["2.00 s", f"with it, the GPU is busy {100 * 241 / 2427:.0f}%"]
    assert "In the steady state" in page.text("#where") and "compiling" not in page.text("#where")
    assert page.view_ns() == (approx(2002 * MS, abs=MS), approx(423 * MS, abs=4 * MS))
    page.click("#timeline button", "GPU work")
    assert page.view_ns()[1] > 2400 * MS


def test_the_steps_have_their_parts_and_the_slowest_leads_to_the_timeline(page, loop):
    page.open(loop)
    tiles = page.tiles("#steps")
    assert (tiles["Steps"][0], tiles["Launches"][0]) == ("40", "3")
    assert time_ns(tiles["Median"][0]) == approx(10 * MS, rel=0.01)
    assert [(name, count, time) for name, count, _, time, _ in page.cells("#steps .parts li")] == \
        [("attend", "2 ×", "5.00 ms"), ("Idle: host code", "", f"{4 + 30 / 39:.2f} ms"), ("embed", "1 ×", "1.00 ms")]
    assert page.text(".slowest").startswith("Step 23 took 40.0 ms: 30.0 ms more in host code")
    page.click("#steps button", "Show it")
    page.mouse(page.lane("Steps")(0.5))
    assert page.texts(".tooltip > *") == ["Step 23", "40.0 ms, from 2.222 s"]


def test_the_keys_step_from_event_to_event_and_open_one_even_after_a_button(page, plain):
    page.open(plain)
    page.click("#timeline button", "Whole run")
    page.press("n")
    assert page.text(".choice").startswith("solve  ·  200.0 ms, from 100 ms")
    page.press("+++nnnnp")
    assert page.text(".choice").startswith("solve  ·  100.0 ms, from 600 ms")
    start_ns, length_ns = page.view_ns()
    assert length_ns == approx(101 * MS, rel=0.01) and start_ns < 700 * MS and start_ns + length_ns > 600 * MS
    page.press(ENTER)
    assert page.dialog_title() == "solve"
    page.press(ESCAPE)
    page.until(lambda: not page.address())
    page.press(DOWN)
    assert "50.0 ms, from 700 ms  ·  Copies" in page.text(".choice")


def test_a_double_click_on_a_bar_zooms_out_and_a_single_one_opens_it(page, plain):
    page.open(plain)
    whole, point = page.view_ns(), page.lane("Kernels")
    page.mouse(point(0.05), "down", point(0.1), point(0.2), "up")
    assert page.view_ns()[1] < whole[1] / 5
    page.mouse(point(0.5), "down", "up", "down", "up")
    time.sleep(0.5)
    assert page.view_ns() == whole and not page.dialog_title()
    page.mouse(point(0.05), "down", point(0.1), point(0.2), "up", point(0.5), "down", "up")
    assert page.until(page.dialog_title) == "solve"


def test_an_address_of_no_kernel_gives_the_reason(page, plain, module_lab):
    page.open(plain, "#@dead")
    assert page.dialog_title() == "This page has no kernel @dead"
    assert "No kernel with this id ran" in page.text("dialog p")
    solve = page_data(plain, "report")["kernels"][0]["id"]
    page.run("location.hash = arguments[0]", f"#@{solve.upper()}.a1")
    page.until(lambda: page.dialog_title() == "solve")
    page.open(write_page(module_lab, "plain", "--kernel", "smooth"), f"#@{solve}")
    assert "shows only what --kernel" in page.text("dialog p")


def test_a_page_of_a_time_past_the_end_gives_the_reason(page, plain, module_lab):
    page.open(write_page(module_lab, "plain", "--from", "5s"))
    text = page.text("#summary")
    assert "from 5.00 s on" in text and "The run ends at 1.00 s" in text and "counters" not in text


def test_a_drag_that_ends_outside_the_dialog_leaves_it_open(page, plain):
    page.open(plain)
    page.click("#kernels .link", "solve")
    title = page.box(page.find("dialog h2"))
    page.mouse((title["right"] - 1, title["y"] + 12), "down", (title["x"], title["y"] + 12), (3, title["y"] + 12), "up")
    assert page.dialog_title() == "solve"
    page.mouse((3, 300), "down", "up")
    page.until(lambda: not page.dialog_title())


def test_a_reload_keeps_the_theme_and_the_zoom(page, plain):
    page.open(plain)
    whole = page.view_ns()
    page.click("nav button")
    page.click("#timeline button", "+")
    page.press("d")
    zoomed = page.view_ns()
    page.driver.refresh()
    assert page.is_dark() and page.view_ns() == zoomed != whole


def test_enter_opens_the_only_match_of_a_search(page, plain):
    page.open(plain)
    page.press("/s", ENTER)
    assert not page.dialog_title()
    page.press("mo", ENTER)
    page.painted()
    assert page.dialog_title() == "smooth"


def test_a_joined_timeline_gives_the_command_for_the_time_in_view(page, long_run, module_lab):
    page.open(long_run)
    point = page.lane("Kernels")
    page.mouse(point(0.5), "down", point(0.52), point(0.55), "up")
    start_ns, length_ns = page.view_ns()
    command, *arguments = shlex.split(page.text("#timeline .command"))
    assert command == "zeprof"
    module_lab.zeprof(*arguments)
    page.open(module_lab.folder / arguments[-1])
    assert page.view_ns() == (approx(start_ns, abs=MS), approx(length_ns, rel=0.02)) and not page.all(".command")
    (kernel,) = page.table("#kernels")
    assert time_ns(kernel["Time"]) == approx(length_ns / 2, rel=0.01)
