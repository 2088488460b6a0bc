"""Steps: how they are found, what is said about them, and how they are selected."""
import contextlib
import csv
import io
import json
import os
import re
import shutil
import sqlite3

import pytest

import loops
from loops import COMPILING, COPY_BACK, Player
from scripted import MS, report, write
from test_idle_sites import Host
from viewers import PerfettoTrace

LOOPS = int(os.environ.get("ZEPROF_LOOPS", 0))
LAYERS = ["embed", *["attend", "mix"] * 12]


def text_of(lab, *scripts, options=()):
    trace = write(lab.folder / f"text{len(lab.runs)}", *scripts)
    return " ".join(lab.zeprof("report", trace, *options).stdout.split())


def steps_of(lab, *scripts, options=()):
    return report(lab, *scripts, options=options)[0]["steps"]


def tokens(count=40, slow=None, name=None, compiles=0, length=0.1, **process):
    """Each token has 25 kernels, and then 1 ms of host code. slow(player, step) may add to it."""
    player = Player(**process)
    player.run("load")
    for step in range(1, count + 1):
        if name:
            player.push(name.format(step - 1))
        for kernel in LAYERS:
            player.run(kernel, length, size=step)
            if step <= compiles and kernel == "embed":
                player.wait()
                player.span(COMPILING, 500)
        if slow:
            slow(player, step)
        player.wait()
        player.work(1)
        if name:
            player.pop()
    return player.exit()


def stall_host(player, step):
    if step == 23:
        player.wait()
        player.work(29)


def test_the_main_loop_is_found_without_annotations(lab):
    steps = steps_of(lab, tokens(slow=stall_host, compiles=2))
    assert (steps["source"], steps["count"], steps["warm_up"], steps["launches"]) == ("detected", 40, 2, 25)
    assert steps["p50_ns"] == pytest.approx(3.5 * MS, rel=0.01)
    assert steps["max_ns"] == steps["slowest"]["duration_ns"] == pytest.approx(32.5 * MS)
    assert steps["slowest"]["index"] == 23 and steps["slowest"]["why"].startswith("29.0 ms more in host code")
    assert {kernel["label"]: (kernel["launches"], kernel["time_ns"]) for kernel in steps["typical"]["kernels"]} == {
        "attend": (12, 1.2 * MS), "mix": (12, 1.2 * MS), "embed": (1, 0.1 * MS)}
    assert steps["typical"]["busy_ns"] == pytest.approx(2.5 * MS)


@pytest.mark.parametrize("extra, why", [
    (lambda player: player.run("checkpoint", 8), "8.00 ms more in checkpoint, which most steps do not launch"),
    (lambda player: player.submit(COPY_BACK, 8), "8.00 ms more in copies"),
    (lambda player: (player.wait(), player.span(COMPILING, 8), player.work(4)),
     "8.00 ms more compiling, and 4.00 ms more in host code"),
    (lambda player: [player.run("mix", 1) for _ in range(8)], "8.00 ms more in mix, with 20 launches for the usual 12"),
], ids=["kernel", "copy", "two causes", "more launches"])
def test_the_slowest_step_says_why(lab, extra, why):
    script = tokens(slow=lambda player, step: step == 17 and extra(player))
    assert f"Step 17 took {15.5 if 'and' in why else 11.5} ms: {why}" in text_of(lab, script)


@pytest.mark.parametrize("delay, why", [
    (lambda host: (host.wait(4), setattr(host, "now", host.now + 29)), "more in host code after app+0x4"),
    (lambda host: host.call("allocate", 5, 29), "more allocating in app+0x5")], ids=["host code", "allocation"])
def test_the_slowest_step_names_the_line_that_differs(lab, delay, why):
    """Each step also has a longer gap, which is no reason."""
    host = Host()
    for step in range(20):
        host.run(1, 1)
        host.wait(2)
        host.now += 50
        host.run(3, 1, shape=2)
        host.wait(6)
        if step == 11:
            delay(host)
    slowest = steps_of(lab, host)["slowest"]
    assert (slowest["index"], slowest["why"]) == (12, f"29.0 ms {why}")


@pytest.mark.parametrize("name, source", [("token", "token"), ("step {}", "step N")])
def test_ranges_give_the_steps(lab, name, source):
    steps = steps_of(lab, tokens(name=name, slow=stall_host, compiles=1))
    assert (steps["source"], steps["count"], steps["warm_up"], steps["launches"]) == (source, 40, 1, 25)
    assert steps["mean_ns"] == pytest.approx((3.5 + 29 / 39) * MS)
    assert (steps["slowest"]["index"], steps["slowest"]["range"]) == (23, name.format(22))
    assert steps["slowest"]["why"].startswith("29.0 ms more in host code")


def training(outer="epoch {}", inner="batch {}"):
    """The host runs far ahead of the GPU, and waits only after each epoch."""
    player = Player()
    for epoch in range(3):
        player.push(outer.format(epoch))
        for batch in range(20):
            player.push(inner.format(batch))
            for part in ("forward", "backward"):
                player.push(part)
                player.run(part, 1)
                player.pop()
            player.pop()
        player.wait()
        player.pop()
    return player.exit()


@pytest.mark.parametrize("pattern, source, count, mean_ms", [
    ("auto", "epoch N/batch N", 60, 2), ("epoch", "epoch N", 3, 40),
    ("^backward$", "epoch N/batch N/backward", 60, None)])
def test_a_step_lasts_until_its_commands_have_run(lab, pattern, source, count, mean_ms):
    steps = steps_of(lab, training(), options=["--steps", pattern])
    assert (steps["source"], steps["count"]) == (source, count)
    assert not mean_ms or steps["mean_ns"] == pytest.approx(mean_ms * MS)


def test_ranges_around_parts_of_a_step_are_not_steps(lab):
    player = Player()
    for _ in range(30):
        player.run("embed")
        for layer in range(6):
            player.push(f"layer {layer}")
            player.run("attend")
            player.run("mix")
            player.pop()
        player.wait()
    result, _ = report(lab, player.exit(), options=[])
    assert [result["steps"][key] for key in ("source", "count", "launches")] == ["detected", 30, 13]
    result, _ = report(lab, player, options=["--steps", "nothing"])
    assert result["steps"] is None and "No range matches --steps" in result["warnings"][0]


def test_a_step_may_iterate_until_it_converges(lab):
    player = Player()
    for step in range(60):
        for kernel in ["assemble", "scale", *["multiply", "dot"] * (2 + step * 7 % 5), "advance"]:
            player.run(kernel)
        player.wait()
    assert steps_of(lab, player.exit())["count"] == 60


def test_threads_with_loops_of_their_own(lab):
    player = Player()
    for thread, (kernels, count) in enumerate([("abc", 50), ("xy", 31)], 1):
        player.lines.append(f"thread\t{thread}")
        player.host = player.gpu = 1
        for _ in range(count):
            for kernel in kernels:
                player.run(kernel, 150 / count / len(kernels) / thread, queue=thread)
                player.wait()
            player.work(150 / count * (1 - 1 / thread))
    steps = steps_of(lab, player.exit())
    assert (steps["count"], steps["launches"]) == (50, 3)


def test_launches_without_times_leave_no_steps(lab):
    script = tokens()
    script.add("totals", queue=1, shape=101, submitted=500, ended=500)
    assert steps_of(lab, script) is None


def test_start_up_gives_way_to_the_steady_state(lab):
    script = tokens(compiles=2)
    text = text_of(lab, script)
    assert re.search(r"GPU busy \S+ ms of \S+ ms \(71%\) in the steady state", text)
    assert "Start-up 1.01 s from the first command to step 3, of which compiling 1.00 s" in text
    result, _ = report(lab, script)
    busy = result["timeline"]["steady_trend"]["busy_percent"]
    assert sum(busy) / len(busy) == pytest.approx(100 * 2.5 / 3.5, abs=3) and len(set(busy)) > 8
    assert result["summary"]["gpu_span_ns"] > 1000 * MS
    assert "steady state" not in text_of(lab, tokens())


@pytest.mark.parametrize("name", [None, "step {}"])
@pytest.mark.parametrize("step, sizes", [("7", [7]), ("10-12", [10, 11, 12]), ("39-50", [39, 40]),
                                         ("steady", range(3, 41))])
def test_step_selects_the_same_steps_in_each_rank(lab, name, step, sizes):
    ranks = [tokens(name=name, compiles=2, length=0.1 * (rank + 1), rank=rank, pid=rank + 1, world_size=2)
             for rank in range(2)]
    result, kernels = report(lab, *ranks, options=["--step", step])
    assert {symbol: kernel["launches"] for symbol, kernel in kernels.items()} == {
        "embed": 2 * len(sizes), "attend": 24 * len(sizes), "mix": 24 * len(sizes)}
    assert {shape["groups"][0] for shape in kernels["embed"]["variants"][0]["shapes"]} == set(sizes)
    assert (result["steps"]["first"], result["steps"]["count"]) == (sizes[0], len(sizes))
    assert sum(process["gpu_span_ns"] for process in result["processes"]) == pytest.approx(
        9.5 * MS * len(sizes), abs=2.01 * MS)
    assert all(process["wait_ns"] <= process["gpu_span_ns"] for process in result["processes"])


@pytest.mark.parametrize("options, status, message", [
    (["--step", "0"], 2, "steps count from 1"), (["--step", "5-3"], 2, "is not like"),
    (["--step", ""], 2, "is not like"), (["--step", "3", "--from", "1ms"], 2, "cannot be used with"),
    (["--steps", "("], 2, "--steps"), (["--step", "41"], 1, "has only 40 steps"),
    (["--step", "1", "--steps", "nothing"], 1, "no range matches")])
def test_a_wrong_step_is_refused(lab, options, status, message):
    assert message in lab.zeprof("report", write(lab.folder / "t", tokens()), *options, status=status).stderr


def test_each_view_lists_the_steps(lab):
    trace = write(lab.folder / "t", tokens(slow=stall_host, compiles=1))
    durations = [503.5, *[3.5] * 21, 32.5, *[3.5] * 16, 2.5]

    def check(values_ns):
        assert [round(float(value) / MS, 1) for value in values_ns] == durations

    rows = lab.json("report", trace, "--by", "step")["rows"]
    check(row["duration_ns"] for row in rows)
    assert [(row["index"], row["launches"], row["warm_up"]) for row in rows] == [(n, 25, n == 1) for n in range(1, 41)]
    table = lab.zeprof("report", trace, "--by", "step", "--format", "csv").stdout
    check(row["duration_ns"] for row in csv.DictReader(io.StringIO(table)))
    text = lab.zeprof("report", trace, "--by", "step").stdout
    assert re.search(r"\n +23 .* 32.5 ms +25 .* 30.0 ms in host code", text)
    events = json.loads(lab.zeprof("export", trace, "--format", "chrome").stdout)["traceEvents"]
    check(1000 * event["dur"] for event in events if event.get("cat") == "step")
    assert [event["args"]["step"] for event in events if event.get("cat") == "step"] == list(range(1, 41))
    lab.zeprof("export", trace, "--format", "perfetto", "-o", "t.pftrace")
    check(entry["duration_ns"] for entry in PerfettoTrace(lab.folder / "t.pftrace").slices if "step" in entry)
    lab.zeprof("export", trace, "--format", "sqlite", "-o", "t.db")
    with contextlib.closing(sqlite3.connect(lab.folder / "t.db")) as database:
        check(row[0] for row in database.execute("SELECT duration_ns FROM steps ORDER BY number"))
        assert database.execute("SELECT value FROM step_summary WHERE name = 'count'").fetchall() == [(40,)]


def test_ranks_and_their_summary_have_the_same_steps(lab):
    ranks = [tokens(compiles=2, slow=stall_host if rank == 1 else None, length=0.2 if rank == 2 else 0.1, rank=rank,
                    pid=rank + 1, world_size=3) for rank in range(3)]
    trace = write(lab.folder / "job", *ranks)
    result = lab.json("report", trace)
    steps = result["steps"]
    assert (steps["count"], steps["processes"], steps["slowest"]["rank"], steps["slowest"]["index"]) == (40, 3, 1, 23)
    assert "Those of rank 2 take 6.00 ms" in " ".join(lab.zeprof("report", trace).stdout.split())
    for rank, script in enumerate(ranks):
        lab.zeprof("merge", trace / script.name, "-o", f"part{rank}")
    lab.zeprof("merge", "part2", "part0", "part1", "-o", "summary")
    merged = lab.json("report", "summary")
    for key in ("steady_from_ns", "steady_to_ns"):
        del steps[key], merged["steps"][key]
    del steps["slowest"]["start_ns"], merged["steps"]["slowest"]["start_ns"]
    assert (merged["steps"], merged["timeline"]) == (steps, result["timeline"])
    assert "keeps no single steps" in lab.zeprof("report", "summary", "--step", "3", status=1).stderr


def test_a_range_has_the_times_of_its_own_instances(lab):
    script = tokens(name="token", slow=stall_host)
    row = report(lab, script, options=["--by", "range"])[0]["rows"][0]
    assert (row["key"], row["count"], row["launches"], row["kernels_each_ns"]) == ("token", 40, 1000, 2.5 * MS)
    assert (row["p50_ns"], row["max_ns"]) == (pytest.approx(3.5 * MS, rel=0.01), 32.5 * MS)
    text = text_of(lab, script, options=["--by", "range"])
    assert re.search(r"token 100.0 ms .* 1,000 40 4.23 ms 32.5 ms 2.50 ms", text)


def test_an_imported_timeline_has_steps_but_no_causes(lab):
    script = tokens(slow=stall_host, origin=1)
    script.lines = [line for line in script.lines if not line.startswith("host_span")]
    steps = steps_of(lab, script)
    assert (steps["count"], steps["typical"]["idle_ns"]) == (40, None)
    assert steps["slowest"]["why"] == "29.0 ms more with the GPU idle"
    assert "; 1.74 ms with the GPU idle." in text_of(lab, script)


def misses(lab, generate, seeds):
    wrong = []
    for seed in seeds:
        generated = generate(seed)
        trace = write(lab.folder / f"loop{seed}", generated.script)
        steps = lab.json("report", trace)["steps"] or {"count": 0, "launches": 0}
        if (steps["count"], steps["launches"]) != (generated.count, generated.launches):
            wrong.append((seed, generated.count, generated.launches, steps["count"], steps["launches"],
                          generated.traits))
        shutil.rmtree(trace)
    print(f"{len(seeds) - len(wrong)} of {len(seeds)} are right", *wrong, sep="\n")
    return wrong


def test_generated_loops_have_the_right_count(lab):
    count = LOOPS or 40
    assert len(misses(lab, loops.with_loop, range(count))) <= count // 20


def test_generated_programs_without_a_loop_have_no_steps(lab):
    assert misses(lab, loops.without_loop, range(LOOPS or 20)) == []
