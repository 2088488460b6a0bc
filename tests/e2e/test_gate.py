"""zeprof diff as a gate: like with like, passes, pairing, want of data, and the comment for a pull request."""
import html
import os
import random
import re
import shutil
import subprocess
from collections import Counter

import pytest

import pairs
from beds import ROOT, ZEPROF, IntelDriver, Simulator, missing, program
from intel_tools import compile_kernels, with_iga
from loops import Player
from pairs import US, Pass, lambda_symbol
from scripted import write

REGRESSION = 3
MS = 1000 * US


def trace(lab, *passes, exits=True, jitter=0.01):
    """Each pass lists launches as (symbol, duration_ns, groups, code), of which the last two may be left out."""
    number = len(list(lab.folder.iterdir()))
    chance, scripts = random.Random(number), [Pass(index) for index in range(len(passes))]
    for script, launches in zip(scripts, passes):
        for symbol, duration_ns, *more in launches:
            script.run(symbol, duration_ns and duration_ns * chance.gauss(1, jitter), *more)
        if exits:
            script.exit()
    return write(lab.folder / f"t{number}", *scripts)


def gate(lab, before, after, status, *options, limit=5):
    result = lab.json("diff", before, after, "--fail-above", limit, *options, status=status)
    assert result["failed"] == (status != 0)
    assert result["gate"] == {0: "passed", 1: "undecided", REGRESSION: "failed"}[status]
    return result


def steps(count, long_ns, short_ns, long_groups=64, shorts=40):
    return [("hot", long_ns, long_groups), *[("hot", short_ns)] * shorts] * count


@pytest.mark.parametrize("long_groups, counts, shorts", [(64, (20, 20), 40), (64, (20, 21), 40), (9999, (20, 21), 40),
                                                         (9999, (20, 12), 40), (64, (1, 1), 40), (64, (5, 5), 200)])
def test_the_few_launches_that_hold_the_time_decide(lab, long_groups, counts, shorts):
    before = trace(lab, steps(counts[0], 20 * MS, 50 * US, long_groups, shorts))
    after = trace(lab, steps(counts[1], 30 * MS, 45 * US, long_groups, shorts))
    kernel, = gate(lab, before, after, REGRESSION)["kernels"]
    expected = 100 * ((30_000 + shorts * 45) / (20_000 + shorts * 50) - 1)
    assert kernel["fails"] and kernel["change_percent"] == pytest.approx(expected, abs=4)
    assert gate(lab, after, before, REGRESSION if counts[1] == 12 else 0)["kernels"][0]["verdict"] == "better"


def test_a_kernel_is_not_called_faster_for_its_short_launches_alone(lab):
    before = trace(lab, steps(1, 20 * MS, 50 * US) + [("hot", 400 * US)])
    after = trace(lab, steps(1, 22 * MS, 40 * US))
    assert gate(lab, before, after, 0)["kernels"][0]["verdict"] == "unchanged"
    assert "past the limit, but within the noise" in lab.zeprof("diff", before, after, "--fail-above", "5").stdout


def test_another_mix_of_sizes_changes_the_total_and_not_the_kernel(lab):
    before, after = (trace(lab, [("k", MS, 1000)] * large + [("k", 10 * US, 10)] * 50) for large in (20, 40))
    result = gate(lab, before, after, REGRESSION)
    kernel, total = result["kernels"][0], result["summary"]["kernels"]
    assert kernel["verdict"] == "unchanged" and kernel["reweighted"] and not kernel["fails"]
    assert total["fails"] and total["change_percent"] == pytest.approx(100 * 20 / 20.5, abs=2)


@pytest.mark.parametrize("resized", [(500, None, 64), (77, None, 32)], ids=["same work items", "other work items"])
def test_launches_are_still_compared_after_their_size_was_tuned(lab, resized):
    before = trace(lab, [("k", MS, 1000), ("k", 2 * MS, 10)] * 20)
    after = trace(lab, [("k", 1.6 * MS, *resized), ("k", 2 * MS, 10)] * 20)
    assert gate(lab, before, after, REGRESSION)["kernels"][0]["change_percent"] == pytest.approx(20, abs=1.5)


def test_passes_measure_the_noise_between_runs(lab):
    def run(*means_us):
        return trace(lab, *([("k", mean * US)] * 50 for mean in means_us))
    gate(lab, run(100), run(108), REGRESSION)
    noisy = gate(lab, run(100, 112, 91), run(108, 121, 97), 0)
    assert noisy["kernels"][0]["noise_percent"] > 20 and noisy["before"]["passes"] == 3
    steady = run(100, 100.3, 99.8)
    assert gate(lab, steady, run(108, 108.2, 107.6), REGRESSION)["summary"]["wall"]["verdict"] == "worse"
    lab.zeprof("merge", steady, "-o", "summary")
    for three_passes in steady, "summary":
        total = gate(lab, run(100), three_passes, 0)["summary"]["kernels"]
        assert (total["before"], total["after"]) == pytest.approx((5 * MS, 5 * MS), rel=0.01)


def test_from_counts_from_the_start_of_each_pass(lab):
    def run(warm_up_ns):
        scripts = [Pass(number, starts=number * 1000) for number in range(2)]
        for number, script in enumerate(scripts):
            script.now_ns += number * 1000 * MS
            for duration_ns in [warm_up_ns] * 4 + [MS] * 60:
                script.run("k", duration_ns)
        return write(lab.folder / str(warm_up_ns), *(script.exit() for script in scripts))
    before, after = run(MS), run(4 * MS)
    gate(lab, before, after, REGRESSION)
    gate(lab, before, after, 0, "--from", "20ms", "--to", "60ms")


def lambdas(*kernels, name=lambda_symbol):
    """Kernels as (duration in microseconds, groups, code), numbered in their order."""
    return [(name(number), duration * US, *more) for number, (duration, *more) in enumerate(kernels, 1)] * 20


@pytest.mark.parametrize("basis, old, new", [
    ("code", [(100, 8, 11), (3000, 8, 12), (50, 8, 13)], [(2, 8, 14), (100, 8, 11), (3000, 8, 12), (50, 8, 13)]),
    ("sizes", [(100, 1), (3000, 2), (50, 3)], [(2, 4), (100, 1), (3000, 2), (50, 3)]),
    ("order", [(100, 8, 11), (3000, 8, 12), (50, 8, 13)], [(2, 8, 14), (100, 8, 11), (3000, 8, 15), (50, 8, 13)])])
@pytest.mark.parametrize("name", [lambda_symbol, "triton_poi_fused_add_{}".format], ids=["lambda", "triton"])
def test_a_new_lambda_does_not_make_the_others_slower(lab, basis, old, new, name):
    before = trace(lab, lambdas(*old, name=name))
    result = gate(lab, before, trace(lab, lambdas(*new, name=name)), 0)
    kernels = {kernel["symbol"]: kernel for kernel in result["kernels"]}
    assert [kernels[name(number)]["verdict"] for number in range(1, 5)] == ["added"] + ["unchanged"] * 3
    assert (kernels[name(3)]["paired_by"], kernels[name(3)]["was"]["symbol"]) == (basis, name(2))
    slower = trace(lab, lambdas(*new[:3], (60, *new[3][1:]), name=name))
    failing, = [kernel for kernel in gate(lab, before, slower, REGRESSION)["kernels"] if kernel["fails"]]
    assert failing["symbol"] == name(4) and failing["change_percent"] == pytest.approx(20, abs=2)


@pytest.mark.parametrize("old, new, pairs_up", [
    (["a.cpp:10", "a.cpp:20"], ["a.cpp:5", "a.cpp:10", "a.cpp:20"], True),
    (["a.h:10", "b.h:10"], ["c.h:10", "a.h:12", "b.h:14"], True),
    (["a.cpp:10", "a.cpp:15"], ["a.cpp:10", "a.cpp:15", "a.cpp:20"], False)], ids=["lines", "files", "shifted"])
def test_places_pair_lambdas_unless_the_new_one_may_have_shifted_them(lab, old, new, pairs_up):
    traces = []
    for checkout, places, durations in ("base", old, [100, 3000]), ("new", new, [2, 100, 3000]):
        script = Pass()
        for launch in lambdas(*zip(durations)):
            script.run(*launch)
        for number, (file, line) in enumerate((place.split(":") for place in places), 1):
            script.add("kernel_place", kernel=number, file=f"/{checkout}/{file}", line=line, function="main")
        traces.append(write(lab.folder / checkout, script.exit()))
    result = gate(lab, *traces, 0)
    assert {kernel["paired_by"] for kernel in result["kernels"]} == ({"place", None} if pairs_up else {"unsure"})
    assert (new[2] in lab.zeprof("diff", *traces).stdout) == pairs_up


def test_a_renamed_kernel_is_found_by_its_code(lab):
    before, after = (trace(lab, [(name, duration_ns, 8, 77)] * 20) for name, duration_ns in [("a", MS), ("b", 2 * MS)])
    assert "b, was a" in lab.zeprof("diff", before, after, "--fail-above", "5", status=REGRESSION).stdout


def test_an_unsure_pairing_is_called_so_and_its_total_is_judged(lab):
    rest = [("other", 100 * MS)] * 20
    before = trace(lab, lambdas((100,), (3000,)) + rest)
    for duration, status in (3000, 0), (3600, REGRESSION):
        result = gate(lab, before, trace(lab, lambdas((2,), (100,), (duration,)) + rest), status)
        group, = result["unsure"]
        assert group["change_percent"] == pytest.approx(100 * (duration - 2998) / 3100, abs=1)
        assert [len(ids) for ids in group["ids"].values()] == [2, 3] and "unsure" in result["warnings"][0]
        assert {kernel["verdict"] for kernel in result["kernels"] if kernel["symbol"] != "other"} == {"unjudged"}


def test_a_gate_never_passes_for_want_of_data(lab):
    launches = [("k", MS)] * 40
    whole, killed = trace(lab, launches), trace(lab, launches[:20] + [("k", None)], exits=False)
    damaged = trace(lab, launches)
    (damaged / "node-9.zpt").write_bytes(b"no trace")
    rank, lossy, filtered, untimed = Pass(rank=0, world_size=2), Pass(), Pass(), Pass()
    for script in rank, lossy, filtered, untimed:
        for launch in launches:
            script.run(*launch)
    lossy.add("loss", what="executions of lists", why="they could not be followed", count=3)
    filtered.add("unmeasured", queue=1, time_ns=filtered.now_ns)
    untimed.run("new", None)
    untimed.add("end", queue=1, sequence=untimed.sequence, untimed=1)
    for after, reason in [(killed, "did not finish"), (trace(lab, [("other", MS)] * 40), "no kernel in common"),
                          (trace(lab, launches[:20] + [("k", None)]), "never ended"), (damaged, "is damaged"),
                          (write(lab.folder / "rank", rank.exit()), "some ranks"),
                          (write(lab.folder / "lossy", lossy.exit()), "lost more launches"),
                          (write(lab.folder / "filtered", filtered.exit()), "recorded with --kernel"),
                          (write(lab.folder / "untimed", untimed.exit()), "new has no times")]:
        assert reason in gate(lab, whole, after, 1)["lacking"][0] and reason in lab.runs[-1].stderr
    assert gate(lab, killed, whole, 1)["summary"]["kernels"]["verdict"] == "unjudged"
    gate(lab, killed, killed, 1)
    gate(lab, whole, killed, 0, "--to", "15ms")
    assert lab.json("diff", whole, killed)["gate"] is None


def loop(lab, name, kernels, count, waits=False, passes=1, exits=True):
    """Each kernel takes 100 us. A wait for one costs 48 us more, until the host has woken and launched again."""
    players = [Player(pid=1 + number, starts=1000 * number, **{"pass": number}) for number in range(passes)]
    for number, player in enumerate(players):
        player.host += 1000 * number
        for step in range(count):
            for kernel in kernels:
                player.run(kernel, 0.1 + 0.0001 * ((step + number) % 3))
                if waits:
                    player.wait()
                    player.work(0.048)
            player.wait()
        if exits:
            player.exit()
    return write(lab.folder / name, *players)


@pytest.mark.parametrize("passes", [1, 3])
def test_a_wait_after_each_kernel_fails_the_gate_on_steps_alone(lab, passes):
    before, after = (loop(lab, str(waits), "abcde", 40, waits, passes) for waits in (False, True))
    gate(lab, before, after, 0)
    steps = gate(lab, before, after, REGRESSION, "--fail-steps-above", "10")["summary"]["steps"]
    assert steps["fails"] and steps["change_percent"] == pytest.approx(48, abs=1) and steps["count"]["after"] == 40
    gate(lab, before, after, 0, "--fail-steps-above", "50")
    gate(lab, after, before, 0, "--fail-steps-above", "0")
    kernels = gate(lab, before, after, 0, "--step", "11-20")["kernels"]
    assert {kernel["launches"]["after"] for kernel in kernels} == {10 * passes}


def test_a_gate_on_steps_needs_the_same_loop_in_both_runs(lab):
    before = loop(lab, "before", "ab", 40)
    for after, reason in [(loop(lab, "once", "ab", 1), "has no steps"), (loop(lab, "outer", "abcdefgh", 10), "loops"),
                          (loop(lab, "hung", "ab", 30, exits=False), "did not finish")]:
        assert reason in lab.zeprof("diff", before, after, "--fail-steps-above", "5", status=1).stderr
    gate(lab, before, lab.folder / "hung", 1, "--step", "steady")


TWINS = """
kernel void same(global uint *x) { x[get_global_id(0)] = 1; }
kernel void lookup(global uint *x) {
    uint item = get_global_id(0), sum = 0;
    __attribute__((opencl_unroll_hint(1))) for (uint k = 0; k < x[0]; k++)
        sum += VALUE;
    x[item] = sum;
}
"""


def test_the_diff_shows_how_a_kernels_code_changed(lab):
    traces = []
    for name, value in ("plain", "x[item + k * 1024]"), ("gathers", "x[x[item + k * 1024]] / (k + item)"):
        (lab.folder / f"{name}.cl").write_text(TWINS.replace("VALUE", value))
        command = [program("stalls/native-launches"), "same,lookup", compile_kernels(lab.folder / f"{name}.cl")]
        traces.append(lab.record(command, IntelDriver(), ["--collect", "stalls"]).trace)
    code = {kernel["symbol"]: kernel["code"] for kernel in lab.json("diff", *traces, env=with_iga())["kernels"]}
    figures = {name: (change["before"], change["after"]) for name, change in code["lookup"].items()}
    assert code["same"] == {} and figures["loops"] == (1, 1)
    assert figures["messages: load, gathered, 4 B a lane"] == (0, 1) and figures["mix: math"] == (0, 1)
    assert figures["loop 1: mix: load"][1] == figures["loop 1: mix: load"][0] + 1
    assert code["lookup"]["loop 1: instructions"]["verdict"] == code["lookup"]["instructions"]["verdict"] == "worse"
    text = lab.zeprof("diff", *traces, env=with_iga()).stdout
    assert re.search(r"messages: load, gathered, 4 B a lane +0 +1\n", text) and "mix: move" not in text
    assert "gathered" not in lab.zeprof("diff", *traces, env={"ZEPROF_IGA": "absent"}).stdout


def rendered(markdown):
    if not shutil.which("cmark-gfm"):
        missing("cmark-gfm")
    return subprocess.run(["cmark-gfm", "--unsafe", "-e", "table", "-e", "autolink", "-e", "strikethrough"],
                          input=markdown, capture_output=True, text=True, check=True).stdout


def test_names_stay_text_in_the_comment(lab):
    names = ["a|b", "*c* _d_ ~~e~~", "<img src=x>", "[f](g)", "`h` \\", "@team #12 :smile:", "&amp; $x$",
             "www.i.example", "@j`k"]
    before, after = (trace(lab, [(name, duration_ns) for name in names] * 12) for duration_ns in (MS, 2 * MS))
    labels = [kernel["label"] for kernel in gate(lab, before, after, REGRESSION)["kernels"]]
    comment = lab.zeprof("diff", before, after, "--fail-above", "5", "--format", "markdown", status=REGRESSION).stdout
    page = rendered(comment)
    assert page.startswith("<h3>zeprof diff: failed</h3>") and page.count("FAILS") == len(names) + 1
    assert set(re.findall(r"<(\w+)", page)) == {"h3", "p", "strong", "table", "thead", "tbody", "tr", "th", "td",
                                                "code", "details", "summary"}
    cells = [html.unescape(re.sub("</?code>", "", cell)) for cell in re.findall(r"<td[^>]*>(.*)</td>", page)]
    assert set(labels) <= set(cells) and len(labels) == len(names)
    assert not re.search(r"@\w|#\d|:\w+:", re.sub("<code>.*?</code>", "", page))


def test_the_comment_fits_a_pull_request_and_has_the_failure_first(lab):
    def run(factor):
        return trace(lab, [*((f"kernel{number}_{'x' * 200}", MS / factor) for number in range(400)),
                           ("small", 10 * US * factor)] * 2, jitter=0)
    comment = lab.zeprof("diff", run(1), run(2), "--fail-above", "5", "--format", "markdown", status=REGRESSION).stdout
    assert len(comment) < 20_000 and comment.index("small") < comment.index("kernel") and "371 more" in comment


def test_the_script_of_the_manual_gates_a_slower_program(lab):
    (lab.folder / "gate.sh").write_text(re.search(r"```sh\n(.*?)```", (ROOT / "docs/ci.md").read_text(), re.S)[1])
    for name, launches in ("base", 20), ("new", 30):
        (lab.folder / name).write_text(f'#!/bin/sh\nexec "{program("exports/named-kernels")}" {launches} "$@"\n')
        (lab.folder / name).chmod(0o755)
    lab.run(["sh", "gate.sh", "./base", "./new", "gemm"], Simulator("[kernel *]\nduration=200us\nnoise_percent=1"),
            env={"PATH": f"{ZEPROF.parent}:{os.environ['PATH']}"}, status=REGRESSION)
    comment = (lab.folder / "comment.md").read_text()
    assert comment.count("3 passes") == 2 and re.search(r"Kernel time \| [34]\.\d+ ms \| [56]\.\d+ ms .*FAILS", comment)


def test_generated_pairs(lab):
    count = int(os.environ.get("TEST_PAIRS", 6))
    counts = sum((pairs.judge(seed, lab.folder) for seed in range(2, 2 + count)), Counter())
    assert counts["kernel named"] >= 0.95 * count and counts["equal fails"] <= 0.01 * count
