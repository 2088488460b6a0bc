"""zeprof on Intel's own driver, beyond the cases; and that the stand-in sees what the tests rely on it to see."""
import json

import pytest

from beds import ZEPROF, IntelDriver, Simulator, program
from cases import RUN_CASE
from ledger import assert_launches_match_stand_in

each_device = pytest.mark.parametrize("device", ["pvc", "bmg"])


@each_device
def test_c_example_is_counted_exactly(lab, device):
    run = lab.record([program("examples/zeprof-example"), 10], IntelDriver(device))
    assert run.counts == {"link_chain": 1, "stream_triad": 10, "follow_chain": 10, "sum_blocks": 10, "mandelbrot": 10}
    assert_launches_match_stand_in(run)
    assert {row["kind"]: row["count"] for row in run.report["transfers"]} == {"fill": 1, "H2D": 1, "D2H": 10}


@each_device
def test_metrics_are_enabled_at_run_time(lab, device):
    """Without ZET_ENABLE_METRICS, the driver opens a stall stream only for those who enabled metrics."""
    options = ["--collect", "stalls", "--metrics-enable", "runtime"]
    run = lab.record([program("programs/paced-launches"), 1, 10_000], IntelDriver(device), options,
                     env={"XE_STALLS": "alpha+0:SbidStall=3"})
    assert run.messages[:-1] == []  # the last says where the trace is
    assert run.ledger["stall"] != []
    assert run.kernels["alpha"]["stalls"]["SbidStall"] == sum(line["count"] for line in run.ledger["stall"])


def test_cores_that_are_fused_off_are_not_counted(lab):
    """An Arc B570 has 18 of the 20, so its slices differ in size."""
    bed, env = IntelDriver("bmg"), {"XE_FUSED_OFF": "0x88"}
    [recorded] = lab.record([program("programs/launch-loop"), 1], bed, env=env).report["devices"]
    [listed] = json.loads(lab.run([ZEPROF, "list", "--format", "json"], bed, env=env).stdout)["devices"]
    assert (recorded["xe_cores"], recorded["xves"]) == (listed["xe_cores"], listed["xves"]) == (18, 18 * 8)


@pytest.mark.parametrize("name", ["status_of_a_pending_event_is_told_at_once",
                                  "overlapping_executions_migrate_what_kernels_reach_indirectly"])
def test_first_clock_reading_of_a_virtual_function_is_not_stuck_behind_a_gate(lab, name):
    run = lab.record([RUN_CASE, name], IntelDriver("bmg"), ["--collect", "timing"], env={"XE_VIRTUAL": 1})
    assert run.counts == {"alpha": len(run.ledger["kernel"])}


def test_first_clock_reading_of_a_virtual_function_is_not_stuck_behind_a_wait_for_memory(lab):
    run = lab.record([program("programs/short-cuts"), "behind-a-flag"], IntelDriver("bmg"), ["--collect", "timing"],
                     env={"XE_VIRTUAL": 1})
    assert run.counts == {"alpha": len(run.ledger["kernel"])} == {"alpha": 1}


def test_stand_in_names_whoever_asks_about_a_pending_event(lab):
    run = lab.run([RUN_CASE, "waits_that_time_out_leave_work_pending"], IntelDriver())
    assert {(line["function"], line["caller"]) for line in run.ledger["blocked"]} == \
        {("zeEventHostSynchronize", "run-case"), ("zeEventQueryKernelTimestamp", "run-case")}


@pytest.mark.parametrize("bed", [IntelDriver(), Simulator()], ids=["intel", "simulator"])
def test_kernel_whose_group_size_was_never_set_has_groups_of_one(lab, bed):
    run = lab.record([program("programs/short-cuts"), "no-group-size"], bed)
    [shape] = lab.json("report", run.trace, "--by", "shape")["rows"]
    assert shape["group_size"] == run.ledger["kernel"][0].get("group_size", [1, 1, 1]) == [1, 1, 1]


def test_stand_in_gives_each_kernel_its_own_load_however_busy_the_host_is(lab):
    loads = "*:duration_per_group_ns=1e4 alpha@80:duration_ns=5e4,read_gbps=7"
    run = lab.run([program("programs/steady-launches"), "resized", 2], IntelDriver("pvc", loads))
    assert [(line["duration_ns"] // 1000, line["read_gbps"]) for line in run.ledger["kernel"]] == \
        [(80, 200), (850, 7)] * 2
