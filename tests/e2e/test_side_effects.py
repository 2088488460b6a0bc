"""What zeprof adds to a program's events does not make the program's own calls block."""
import pytest

from beds import Simulator
from cases import RUN_CASE, VARIED


@pytest.mark.parametrize("device", ["pvc", "bmg"])
def test_status_query_does_not_spin_on_the_event_of_an_excluded_kernel(lab, device):
    run = lab.record([RUN_CASE, "status_of_a_pending_event_is_told_at_once"], Simulator(VARIED, device),
                     ["--exclude", "alpha"])
    assert run.ledger.counts == {"alpha": 1}
    assert run.ledger["blocked"] == []
