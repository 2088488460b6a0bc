"""The gains of findings and their ranking, on scripted traces whose arithmetic can be done by hand."""
import pytest

from scripted import MS, Script, at, report, write


def rank_with_gaps(pid=1, **process):
    """It builds for 300 ms, and then runs 20 kernels of 10 ms with 5 ms between them."""
    script = Script(pid=pid, **process)
    script.add("host_span", start_ns=at(0), duration_ns=300 * MS, activity=0)
    for step in range(20):
        script.launch(1, 400 + 15 * step, 10)
    return script


def gains_ms(findings):
    return [(finding["rule"], finding["gain_ns"] and finding["gain_ns"] / MS) for finding in findings]


def test_findings_of_the_run_and_of_kernels_are_ranked_together(lab):
    script = rank_with_gaps()
    script.lines = [line + "\txe_cores=4\txves_per_core=8\tthreads_per_xve=8\tsimd_width=16" * line.startswith("device")
                    + "\tsimd=32\tregisters=128\tslm_bytes=0\tspill_bytes=64" * line.startswith("kernel")
                    + "\tgroups_y=1\tgroups_z=1\tlocal_y=1\tlocal_z=1" * line.startswith("shape")
                    for line in script.lines]
    result, kernels = report(lab, script)
    # Four threads fill 4 of 256 slots. Without counters, what the spills cost is not known.
    assert gains_ms(result["ranked_findings"]) == [
        ("compile-bound", 300), ("underfilled", 200 * 252 / 256), ("host-bound", pytest.approx(95)), ("spills", None)]
    assert [finding["kernel"] for finding in result["ranked_findings"]] == [None, kernels["a"]["id"]] * 2
    text = lab.zeprof("report", write(lab.folder / "text", script)).stdout
    order = [text.index(word) for word in ("SAVES UP TO", "compile-bound", "196.9 ms  20%  underfilled in a",
                                           "host-bound", "not known", "KERNEL")]
    assert order == sorted(order)


@pytest.mark.parametrize("ranks", [1, 3])
def test_ranks_side_by_side_save_their_time_once(lab, ranks):
    scripts = [rank_with_gaps(pid=rank + 1, rank=rank, world_size=ranks) for rank in range(ranks)]
    for rank, script in enumerate(scripts):
        script.lines = [line.replace("uuid=7", f"uuid={rank + 1}") for line in script.lines]
    result, _ = report(lab, *scripts)
    assert gains_ms(result["findings"]) == [("compile-bound", pytest.approx(300)), ("host-bound", pytest.approx(95))]
