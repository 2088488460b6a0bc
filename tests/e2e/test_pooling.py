"""Traces with so many numbered ranges or sizes that the report pools them. Every count must stay exact."""
import pytest

from loops import Player
from scripted import MS, write

STEPS, KERNELS = 150, 140


def step_ns(step):
    return KERNELS * (1000 + step) * 10


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    """Each step has a range and a size of its own, and its kernels take 10 ns longer than the previous step's."""
    player = Player()
    player.push("train")
    for step in range(STEPS):
        player.push(f"step {step}")
        for half in range(2):
            player.push(f"half {half}")
            for kernel in range(half, KERNELS, 2):
                player.run(f"k{kernel}", (1000 + step) * 10 / MS, size=100 + step)
            player.pop()
        player.wait()
        player.pop()
    player.pop()
    return write(tmp_path_factory.mktemp("pooling") / "t", player.exit())


def check_ranges(report, steps=range(STEPS)):
    ranges = {it["path"]: (it["count"], it["gpu_ns"]) for it in report["ranges"] if it["depth"]}
    assert ranges == {f"train/step {step}{part}": (1, step_ns(step) // (2 if part else 1))
                      for step in steps for part in ("", "/half 0", "/half 1")}


def test_each_range_and_size_keeps_its_counts(lab, trace):
    report = lab.json("report", trace, "--by", "range")
    check_ranges(report)
    for kernel in report["kernels"]:
        assert sorted((shape["groups"][0], shape["launches"], shape["total_ns"])
                      for shape in kernel["variants"][0]["shapes"]) == [
                          (100 + step, 1, step_ns(step) // KERNELS) for step in range(STEPS)]
    total_ns = sum(map(step_ns, range(STEPS)))
    assert [(row["key"], row["count"], row["total_ns"]) for row in report["rows"]] == [
        ("train", 1, total_ns), ("train/step N", STEPS, total_ns),
        *((f"train/step N/half {half}", STEPS, total_ns // 2) for half in range(2))]


def test_a_selection_has_its_own_ranges_and_sizes(lab, trace):
    report = lab.json("report", trace, "--range", "step 1.$", "--by", "range", "--top", "30")
    check_ranges(report, range(10, 20))
    assert [row["key"] for row in report["rows"]][:4:3] == ["train/step 10", "train/step 11"]
    assert {kernel["launches"] for kernel in report["kernels"]} == {10}
    report = lab.json("report", trace, "--range", "step ...?$", "--top", "1")
    check_ranges(report, range(10, STEPS))
    assert report["kernels"][0]["launches"] == STEPS - 10
    rows = lab.json("report", trace, "--kernel", "^k7$", "--by", "shape")["rows"]
    assert sorted(row["groups"][0] for row in rows) == list(range(100, 100 + STEPS))


def test_a_summary_refuses_to_split_what_it_pooled(lab, trace):
    lab.zeprof("merge", trace, "-o", "summary")
    check_ranges(lab.json("report", "summary", "--top", "1"))
    assert "needs the traces" in lab.zeprof("report", "summary", "--range", "step 17$", status=1).stderr
