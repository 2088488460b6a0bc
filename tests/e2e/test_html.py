"""What the HTML report shows of a recorded run, in Chromium. test_html_use.py uses it in Firefox too."""
import re
import statistics

import pytest
from pytest import approx

from beds import ROOT, Simulator, program
from browsers import ENTER, ESCAPE, ReportBrowser
from intel_tools import with_iga
from scripted import MS, Script, at, write
from viewers import page_data, time_ns, write_page

EXAMPLE_SCENARIO = ROOT / "tools/examples/demo.scenario"
EXAMPLE_SOURCE = ROOT / "tools/examples/example_kernels.cl"


@pytest.fixture(scope="module")
def browser(module_lab):
    chromium = ReportBrowser("chromium", module_lab.folder)
    yield chromium
    chromium.quit()


@pytest.fixture(scope="module")
def example(module_lab):
    run = module_lab.record([program("examples/zeprof-example"), 30], Simulator(EXAMPLE_SCENARIO),
                            options=["--collect", "+stacks"])
    run.page = write_page(module_lab, run.trace)
    return run


@pytest.fixture(scope="module")
def compiled(module_lab):
    """The example with kernels from Intel's compiler, and so with source lines."""
    run = module_lab.record([program("examples/zeprof-example"), 10], Simulator(EXAMPLE_SCENARIO),
                            options=["--collect", "stalls"],
                            env={"SIMGPU_OCLOC": ROOT / "tools/simgpu/unpacked-ocloc"})
    run.page = write_page(module_lab, run.trace, env=with_iga())
    run.page_messages = module_lab.runs[-1].messages
    return run


@pytest.fixture(scope="module")
def unsampled(module_lab):
    """The same kernels on a GPU that cannot sample stalls."""
    run = module_lab.record([program("examples/zeprof-example"), 2],
                            Simulator(EXAMPLE_SCENARIO, options=("--set", "metrics.stalls=false")),
                            env={"SIMGPU_OCLOC": ROOT / "tools/simgpu/unpacked-ocloc"})
    return write_page(module_lab, run.trace, env=with_iga())


def totals_ns(run):
    """By the ledger, the heaviest kernel first."""
    return dict(sorted(((name, sum(run.ledger.durations_ns(name))) for name in run.ledger.counts),
                       key=lambda entry: -entry[1]))


def line_of(text):
    return next(number for number, line in enumerate(EXAMPLE_SOURCE.read_text().splitlines(), 1) if text in line)


def labels(page):
    return page.texts("#kernels tbody .link")


def test_the_first_screen_says_where_the_time_went_and_what_to_try(page, example):
    page.open(example.page)
    shares, totals = page.cells("#where .shares li"), totals_ns(example)
    assert "Simulated" in page.text(".facts")
    assert [row[0] for row in shares] == list(totals)
    for name, _, time, share in shares:
        assert time_ns(time) == approx(totals[name], rel=0.01)
        assert float(share[:-1]) == approx(100 * totals[name] / sum(totals.values()), abs=0.1)
    assert any("stream_triad" in text and "bandwidth-bound" in text for text in page.texts("#advice li"))
    assert page.box(page.all("#advice h2")[0])["y"] < 450
    assert {"Kernels", "Timeline", "Roofline", "Flame graph"} <= set(page.texts("nav a"))


def test_the_table_sorts_both_ways_and_searches(page, example):
    page.open(example.page)
    counts = example.ledger.counts
    assert dict(zip(labels(page), (int(row["Launches"]) for row in page.table("#kernels")))) == counts
    page.click("#kernels th button", "Launches")
    assert [counts[name] for name in labels(page)] == sorted(counts.values(), reverse=True)
    page.press(ENTER)
    assert [counts[name] for name in labels(page)] == sorted(counts.values())
    page.press("/CHAIN")
    assert sorted(labels(page)) == ["follow_chain", "link_chain"]


def test_a_kernel_opens_by_keyboard_and_by_its_address(page, example):
    page.open(example.page)
    page.find("#kernels .link", "follow_chain").send_keys(ENTER)
    assert page.dialog_title() == "follow_chain"
    assert {"Launch durations", "Variants", "Launch sizes"} <= set(page.texts("dialog h3"))
    assert page.cells("dialog .reasons li")[0][0] == "SbidStall"
    stalled = statistics.mean(line["metrics"]["XVE_STALL"] for line in example.ledger["kernel"]
                              if line["name"] == "follow_chain")
    counters = {row["Counter"]: row["Value"] for row in page.table("dialog .counters")}
    assert float(counters["XVE_STALL"].lstrip("~")) == approx(stalled, abs=0.5)
    address = page.address()
    page.press(ESCAPE)
    page.until(lambda: not page.address())
    assert page.run("return document.activeElement.textContent") == "follow_chain"
    page.open(example.page, address)
    assert page.dialog_title() == "follow_chain"


def test_the_timeline_zooms_by_drag_and_key_and_leads_to_a_kernel(page, example):
    commands = example.ledger["kernel"] + example.ledger["transfer"]
    span_ns = max(line["end_ns"] for line in commands) - min(line["start_ns"] for line in commands)
    page.open(example.page)
    opening = page.view_ns()
    page.click("#timeline button", "GPU work")
    point = page.lane("Kernels")
    picture = "return document.querySelector('#timeline canvas').toDataURL()"
    first_picture = page.run(picture)
    assert {"XVEs", "Occupancy", "Memory", "Clock", "Power"} <= set(page.texts("#timeline .names strong"))
    assert page.view_ns()[1] == approx(span_ns, rel=0.02)
    page.mouse(point(0.5), "down", point(0.55), point(0.6), "up")
    assert page.view_ns()[1] == approx(span_ns / 10, rel=0.04)
    assert page.run(picture) != first_picture
    page.press("+")
    assert page.view_ns()[1] == approx(span_ns / 20, rel=0.04)
    page.press("0")
    assert page.view_ns() == opening and not page.dialog_title()
    # On a busy machine the run has gaps between its kernels.
    for step in range(30, 100):
        page.mouse(point(step / 100))
        if (name := page.text(".tooltip strong")) in example.ledger.counts:
            break
    page.mouse("down", "up")
    assert page.until(page.dialog_title) == name


def test_a_kernels_frame_in_the_flame_graph_widens(page, example):
    page.open(example.page)
    assert {"main", "stream_triad", "follow_chain", "SbidStall"} <= set(page.texts(".flame button"))
    page.find(".flame button", "follow_chain").send_keys(ENTER)
    frames = page.texts(".flame button")
    assert {"main", "follow_chain", "SbidStall"} <= set(frames) and "stream_triad" not in frames


def test_source_stands_beside_its_assembly_and_the_page_names_the_file(page, compiled):
    assert compiled.page_messages == [f"zeprof: the page quotes lines of {EXAMPLE_SOURCE}"]
    page.open(compiled.page, width=1600)
    assert str(EXAMPLE_SOURCE) in page.text("#details")
    page.click("#kernels .link", "follow_chain")
    hottest = max(page.table("[aria-label=Source]"), key=lambda row: float(row.get("Samples", "").strip("<%") or 0))
    assert int(hottest["Line"]) == line_of("link = next[link];")
    page.find("[aria-label=Source] tr", "link = next[link];").send_keys(ENTER)
    assert any(row[-1].startswith("send") for row in page.cells("[aria-label=Assembly] tr.chosen"))
    source, assembly = map(page.box, page.all(".listing"))
    assert source["top"] == assembly["top"] and source["right"] < assembly["left"]


def test_a_cause_and_its_chain_lead_to_their_lines_and_instructions(page, compiled):
    load = line_of("link = next[link];")
    page.open(compiled.page)
    page.click("#kernels .link", "follow_chain")
    top = page.table(".causes")[0]
    assert top["Cause"].startswith("load, gathered") and top["Where"] == f"example_kernels.cl:{load}"
    assert "pointer chase" in page.texts(".causes .chain li")[0]
    assert {row["Line"]: row["Causes"] for row in page.table("[aria-label=Source]") if "Line" in row}[str(load)]
    page.click(".causes .chain .link")
    (*_, line, _), = page.cells("[aria-label=Source] tr.chosen")
    (*_, instruction), = page.cells("[aria-label=Assembly] tr.chosen")
    assert int(line) == load and instruction.startswith("send") and "load" in instruction


def test_a_kernel_without_samples_has_its_code_beside_its_source(page, unsampled):
    page.open(unsampled)
    page.click("#kernels .link", "follow_chain")
    whole, loop = page.table(".mix")
    assembly = page.table("[aria-label=Assembly]")
    assert int(whole["Instructions"]) == len(assembly) and "Samples" not in assembly[0] and not page.all(".causes")
    assert loop["Code"].startswith(f"Loop example_kernels.cl:{line_of('hop < hops')}") and loop["Stores"] == "0"
    assert page.table(".messages")[0]["Where"] == f"example_kernels.cl:{line_of('link = next[link];')}"
    page.click(".messages .link")
    assert "link = next[link];" in page.text("[aria-label=Source] tr.chosen")


def test_a_kernel_is_shown_and_found_by_its_place(page, compiled):
    line = line_of("kernel void follow_chain")
    page.open(compiled.page)
    page.press(f"/example_kernels.cl:{line}")
    assert page.cells("#kernels .placed") == [["follow_chain", f"example_kernels.cl:{line}"]]
    page.press(ENTER)
    assert page.text(".whole-place") == f"Written in follow_chain, {EXAMPLE_SOURCE}:{line}"


def test_no_source_keeps_the_text_out_of_the_page(compiled):
    assert "next[link]" in compiled.page.read_text()
    assert "next[link]" not in write_page(compiled.lab, compiled.trace, "--no-source").read_text()
    assert compiled.lab.runs[-1].messages == []


def test_time_without_samples_is_a_gap_in_the_chart(page, lab):
    script = Script(ends=100)
    script.group(1, GpuTime="ns", XVE_ACTIVE="percent")
    script.launch(1, 0, 100)
    for start in range(50, 100):
        script.add("row", start_ns=at(start), duration_ns=MS, group=1, device=1, values=[MS, 70])
    page.open(write_page(lab, write(lab.folder / "gap", script)))
    strip = page.find("#timeline .strip", "XVEs")
    box, values = page.box(strip.find_element("css selector", ".u-over")), []
    for share in 0.02, 0.2, 0.45, 0.55, 0.8, 0.98:
        page.mouse((box["x"] + box["width"] * share, box["y"] + 5))
        values.append(strip.find_element("css selector", ".number").text)
    assert values == 3 * ["–"] + 3 * ["70.0"]


def test_the_page_follows_the_dark_setting_and_fits_a_phone(page, example):
    page.start()
    page.driver.execute_cdp_cmd("Emulation.setEmulatedMedia",
                                {"features": [{"name": "prefers-color-scheme", "value": "dark"}]})
    page.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                                {"width": 400, "height": 800, "deviceScaleFactor": 1, "mobile": False})
    try:
        page.open(example.page)
        assert page.is_dark() and page.run("return document.body.scrollWidth") <= 400
        page.click("nav button")
        assert not page.is_dark()
    finally:
        page.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": []})
        page.driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_chromiums_own_viewer_loads_the_chrome_export(browser, example):
    """The viewer is the Performance panel, since Debian builds Chromium without chrome://tracing."""
    example.lab.zeprof("export", example.trace, "--format", "chrome", "-o", "chrome.json")
    browser.start()
    browser.driver.get("devtools://devtools/bundled/devtools_app.html?panel=timeline")
    chooser = browser.until(lambda: browser.run("""
        const find = (root) => root.querySelector("input[type=file]") ??
          [...root.querySelectorAll("*")].map((it) => it.shadowRoot && find(it.shadowRoot)).find(Boolean);
        return find(document)"""))
    chooser.send_keys(str(example.lab.folder / "chrome.json"))
    slices = browser.run("""
        const panel = (await import("./panels/timeline/timeline.js")).TimelinePanel.TimelinePanel.instance();
        while (!panel.hasActiveTrace()) await new Promise(requestAnimationFrame);
        const parsed = panel.getParsedTraceForLayoutTests();
        return [...(parsed.data ?? parsed).Renderer.processes.values()].flatMap((it) => [...it.threads.values()])
          .flatMap((thread) => thread.entries.filter((entry) => entry.cat === "kernel")
            .map((entry) => ({ name: entry.name, us: entry.dur, track: thread.name })))""")
    for name, total_ns in totals_ns(example).items():
        durations_us = [entry["us"] for entry in slices if entry["name"] == name]
        assert len(durations_us) == example.ledger.counts[name]
        assert 1e3 * sum(durations_us) == approx(total_ns, rel=1e-3)
    assert all(re.match(r"queue 1.*, Simulated", entry["track"]) for entry in slices)


def test_the_page_holds_the_figures_of_the_json_report(example):
    for shown, reported in zip(page_data(example.page, "report")["kernels"], example.report["kernels"], strict=True):
        for key in "id", "launches", "total_ns", "p50_ns", "p99_ns", "stalls", "findings":
            assert shown[key] == reported[key]
        assert shown["metrics"] == {name: approx(metric, rel=1e-14) for name, metric in reported["metrics"].items()}


def test_the_page_carries_the_chart_librarys_licence_and_names_no_outside_file(example):
    text = example.page.read_text()
    assert "Permission is hereby granted" in text
    assert re.findall(r'(?:src|href)="(?!data:)|url\(|@import', text) == []
