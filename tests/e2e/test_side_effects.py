"""What zeprof adds to events and submissions neither blocks the program nor changes what the driver does for it."""
import pytest

from beds import IntelDriver, Simulator
from cases import RUN_CASE, VARIED, lines_of


@pytest.mark.parametrize("device", ["pvc", "bmg"])
def test_status_query_does_not_spin_on_the_event_of_an_excluded_kernel(lab, device):
    run = lab.record([RUN_CASE, "status_of_a_pending_event_is_told_at_once"], Simulator(VARIED, device),
                     ["--exclude", "alpha"])
    assert run.ledger.counts == {"alpha": 1}
    assert run.ledger["blocked"] == []


@pytest.mark.parametrize("device", ["pvc", "bmg"])
def test_shared_memory_migrates_for_an_overlapping_execution(lab, device):
    """The variable makes the driver assume that the kernel follows pointers, which ours does not."""
    run = lab.record([RUN_CASE, "overlapping_executions_migrate_what_kernels_reach_indirectly"], IntelDriver(device),
                     env={"DetectIndirectAccessInKernel": 0})
    assert lines_of(run, "migrated") == [["1", "1"]]
