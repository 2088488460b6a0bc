"""The ranks of one launch share one directory, and a rerun gets another."""
import os
import shutil

import pytest

from beds import LIBZEPROF, Simulator, missing
from ledger import assert_report_matches_ledger
from life import TIMING, counts, steps, traces_in, zeprof

LAUNCHERS = {"openmpi": ["mpiexec.openmpi", "--oversubscribe", "--allow-run-as-root", "--bind-to", "none"],
             "mpich": ["mpiexec.mpich", "-launcher", "fork"]}
# Rank N launches N + 1 times, on tile N % 2.
BY_RANK = ["sh", "-c", 'rank=${PMIX_RANK:-$PMI_RANK}; ZE_AFFINITY_MASK=$((rank % 2)) '
                       'exec "$0" open alpha=$((rank + 1)) wait']


@pytest.fixture(params=LAUNCHERS)
def mpiexec(request):
    command = LAUNCHERS[request.param]
    if not shutil.which(command[0]):
        missing(command[0])
    return lambda ranks: [*command, "-n", ranks]


def ranks_in(lab, trace):
    return sorted(process["rank"] for process in lab.json("report", trace)["processes"])


def by_hand(variables, ranks, command):
    """A launcher that gives nothing but `variables`, in which $r is the rank."""
    return ["sh", "-c", f'for r in $(seq 0 {ranks - 1}); do ({variables} "$@"; echo $?) & done; wait', "-", *command]


def test_twelve_ranks_on_two_tiles_equal_the_ledger(lab, mpiexec):
    run = lab.run([*mpiexec(12), *zeprof("--", *BY_RANK, *steps(""))], Simulator(tiles=2))
    assert traces_in(lab.folder) == ["sh.1.zeprof"]
    assert len(run.messages) == 1 and "zeprof report sh.1.zeprof" in run.messages[0]
    run.trace = lab.folder / "sh.1.zeprof"
    assert_report_matches_ledger(run)
    assert run.counts == {"alpha": 78} and {line["tile"] for line in run.ledger["kernel"]} == {0, 1}
    assert ranks_in(lab, run.trace) == list(range(12)) and len(run.report["devices"]) == 2


def test_rerun_gets_a_new_directory_or_replaces_the_old_run(lab, mpiexec):
    def record(kernel, *options, **how):
        command = zeprof("record", *TIMING, *options, "--", *steps(f"open {kernel}=1 wait"))
        return lab.run([*mpiexec(3), *command], **how)

    record("alpha")
    record("beta")
    assert [counts(lab, trace) for trace in traces_in(lab.folder)] == [{"alpha": 3}, {"beta": 3}]
    assert "holds another run" in record("gamma", "-o", "steps.1.zeprof", status=125).stderr
    record("gamma", "-o", "steps.1.zeprof", "--force")
    assert counts(lab, "steps.1.zeprof") == {"gamma": 3}


def test_only_the_chosen_ranks_record_and_all_run(lab, mpiexec):
    run = lab.run([*mpiexec(5), *zeprof("-o", "t", *TIMING, "--ranks", "1-3", "--local-ranks", "0,2-4", "--"),
                   *steps("open alpha=1 wait")])
    assert ranks_in(lab, "t") == [2, 3] and run.ledger.counts == {"alpha": 5} and len(run.messages) == 1
    assert lab.json("report", "t")["warnings"] == []


def test_zeprof_outside_the_launcher_reports_on_all_ranks(lab, mpiexec):
    run = lab.record([*mpiexec(3), *steps("open alpha=2 wait")], options=[*TIMING, "--ranks", "0,2"])
    assert ranks_in(lab, run.trace) == [0, 2] and run.counts == {"alpha": 4}


def test_preloaded_ranks_share_a_directory(lab, mpiexec):
    lab.run([*mpiexec(3), "env", f"LD_PRELOAD={LIBZEPROF}", *steps("open alpha=1 wait")])
    assert [ranks_in(lab, trace) for trace in traces_in(lab.folder)] == [[0, 1, 2]]


@pytest.mark.parametrize("variables", [
    "PALS_RANKID=$r PALS_APID=a1", "SLURM_PROCID=$r SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_JOB_NAME=j", "RANK=$r",
    "OMPI_COMM_WORLD_RANK=$r", "SLURM_PROCID=0 RANK=$r TORCHELASTIC_RUN_ID=none"])
def test_other_launchers_variables_give_the_rank(lab, variables):
    """The ranks meet, as in MPI_Init. With no size given, a rank 0 that ends before the other comes seems alone."""
    meet = ["sh", "-c", 'touch here.$$; until [ $(ls here.* | wc -l) = 2 ]; do sleep 0.01; done; exec "$@"', "-"]
    run = lab.run(by_hand(variables, 2, zeprof(*TIMING, "--", *meet, *steps("open alpha=1 wait"))))
    assert len(run.messages) == 1 and [ranks_in(lab, trace) for trace in traces_in(lab.folder)] == [[0, 1]]


def test_reruns_are_told_apart_when_the_launcher_names_no_job(lab):
    def record(kernel, *options):
        command = zeprof("record", *TIMING, *options, "--", *steps(f"open {kernel}=1 wait"))
        return lab.run(by_hand("RANK=$r", 6, command)).stdout.split()

    assert record("alpha") == record("beta") == ["0"] * 6
    assert record("gamma", "-o", "steps.1.zeprof") == ["125"] * 6
    assert record("gamma", "-o", "steps.1.zeprof", "--force") == ["0"] * 6
    assert record("alpha", "-o", "steps.2.zeprof", "--append") == ["0"] * 6
    assert [counts(lab, trace) for trace in traces_in(lab.folder)] == [{"gamma": 6}, {"alpha": 6, "beta": 6}]


def test_batch_script_outside_srun_gets_a_report(lab):
    run = lab.run(zeprof(*TIMING, "--", *steps("open alpha=1 wait")),
                  env={"SLURM_PROCID": 0, "SLURM_JOB_ID": 7, "SLURM_JOB_NAME": "j", "SLURM_NTASKS": 24})
    assert "alpha" in run.stderr


def test_absent_lead_rank_and_an_empty_file_leave_the_rest_readable(lab):
    command = zeprof("-o", "t", *TIMING, "--ranks", "1-3", "--", *steps("open alpha=1 wait"))
    lab.run(by_hand("RANK=$r WORLD_SIZE=4", 4, command))
    (emptied,) = (lab.folder / "t").glob("rank2-*")
    os.truncate(emptied, 0)
    report = lab.json("report", "t")
    assert report["kernels"][0]["launches"] == 2 and any(emptied.name in text for text in report["warnings"])
