"""Programs from the real DPC++ compiler, on each of the ways in which its runtime uses Level Zero."""
import pytest

from beds import SYCL_ADAPTERS, IntelDriver, Simulator, sycl_program
from ledger import assert_launches_match_ledger, assert_launches_match_stand_in

STEPS = 3
EXAMPLE_KERNELS = ["_ZTS11StreamTriad", "_ZTS11FollowChain", "_ZTS9SumBlocks", "_ZTS10HashRounds"]
SCENARIO = "[kernel *]\nduration=200us\nnoise_percent=20\n"
WAYS = ["graph", "paused-graph", "eventless", "buffers"]
each_adapter = pytest.mark.parametrize("adapter", SYCL_ADAPTERS)


@each_adapter
@pytest.mark.parametrize("order", [[], ["--out-of-order"]], ids=["in-order", "out-of-order"])
@pytest.mark.parametrize("profiling", [[], ["--profiling"]], ids=["plain", "profiling"])
def test_example_stays_correct_and_matches_the_ledger(lab, adapter, order, profiling):
    bed = Simulator(SCENARIO, "bmg" if adapter == "v2" else "pvc")
    run = lab.record([sycl_program(), "--steps", STEPS, *order, *profiling], bed, env=SYCL_ADAPTERS[adapter])
    assert run.stdout.endswith("results are correct\n")
    assert run.counts == dict.fromkeys(EXAMPLE_KERNELS, STEPS)
    assert_launches_match_ledger(run)
    if profiling:
        own_ns = int(run.stdout.split()[2])
        # The runtime may round a tick of 52.08 ns down to 52.
        assert own_ns == pytest.approx(sum(run.ledger.durations_ns(EXAMPLE_KERNELS[0])), rel=0.003)


@each_adapter
@pytest.mark.parametrize("way", WAYS)
def test_other_ways_to_submit_stay_correct_and_match_the_ledger(lab, adapter, way):
    run = lab.record([sycl_program("programs/sycl-features"), way], Simulator(SCENARIO), env=SYCL_ADAPTERS[adapter])
    assert run.stdout == "2046\n"  # ten times: add one, then double
    assert list(run.counts.values()) == [10, 10]
    assert_launches_match_ledger(run)


def test_graph_is_right_when_its_commands_reach_the_device_late(lab):
    """This adapter resets an event on one queue and then waits for it on another. With a long latency both are
    submitted before either runs, and the wait must still see the reset."""
    bed = Simulator(SCENARIO + "[device]\nsubmit_latency=20ms\n")
    run = lab.record([sycl_program("programs/sycl-features"), "graph"], bed, env=SYCL_ADAPTERS["v1-immediate"])
    assert run.stdout == "2046\n"
    assert_launches_match_ledger(run)


@each_adapter
@pytest.mark.parametrize("device, flags", [("pvc", []), ("pvc", ["--out-of-order", "--profiling"]),
                                           ("bmg", ["--out-of-order"]), ("bmg", ["--profiling"])],
                         ids=lambda value: "".join(value))
def test_example_is_counted_exactly_on_intels_driver(lab, adapter, device, flags):
    """No kernel executes there, so the example finds its results wrong."""
    run = lab.record([sycl_program(), "--steps", 50, *flags], IntelDriver(device),
                     env=SYCL_ADAPTERS[adapter] | {"XE_KERNEL_NS": 30_000}, status=1)
    assert run.stdout.endswith("results are WRONG\n")
    assert run.counts == dict.fromkeys(EXAMPLE_KERNELS, 50)
    assert_launches_match_stand_in(run)


@each_adapter
@pytest.mark.parametrize("way, device", zip(WAYS, ["pvc", "bmg", "pvc", "bmg"]))
def test_other_ways_to_submit_are_counted_exactly_on_intels_driver(lab, adapter, way, device):
    run = lab.record([sycl_program("programs/sycl-features"), way], IntelDriver(device),
                     env=SYCL_ADAPTERS[adapter] | {"XE_KERNEL_NS": 30_000})
    assert list(run.counts.values()) == [10, 10]
    assert_launches_match_stand_in(run)
