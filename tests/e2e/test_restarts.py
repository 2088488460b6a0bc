"""Nested launchers, restarted workers and late processes, with the variables that the real launchers set.

test_real_launchers.py runs the real ones."""
import re
import shutil
import time

import pytest

from beds import LIBZEPROF, Simulator, missing, program
from life import TIMING, counts, steps, traces_in, wait_until, zeprof

ONE = steps("open alpha=1 wait")
SRUN = "SLURM_JOB_ID=5 SLURM_JOB_NAME=j SLURM_STEP_ID=0 SLURM_PROCID=$r SLURM_LOCALID=$r SLURM_STEP_NUM_TASKS=$n"
LAUNCHERS = {
    "srun": SRUN,
    "srun-pmix": SRUN + " PMIX_RANK=$r PMIX_NAMESPACE=slurm.pmix.5.0",
    "intel": "PMI_RANK=$r PMI_SIZE=$n MPI_LOCALRANKID=$r I_MPI_HYDRA_UUID=$job",
    "openmpi": "OMPI_COMM_WORLD_RANK=$r OMPI_COMM_WORLD_SIZE=$n PMIX_RANK=$r PMIX_NAMESPACE=$job",
    "pals": "PALS_RANKID=$r PALS_LOCAL_RANKID=$r PALS_LOCAL_SIZE=$n PALS_APID=$job PMIX_RANK=$r",
    "torchrun": "RANK=$r LOCAL_RANK=$r WORLD_SIZE=$n TORCHELASTIC_RUN_ID=none MASTER_PORT=29500",
    "script": "RANK=$r WORLD_SIZE=$n MASTER_PORT=29500",
}


def launch(name, size, ranks=None, job="a", more=""):
    """A launcher that starts `ranks` of a job at once, and prints their statuses."""
    ranks = " ".join(map(str, ranks or range(size)))
    return ["sh", "-c", f'n={size} job={job}; for r in {ranks}; do '
                        f'({LAUNCHERS[name]} {more} "$@"; echo $?) & done; wait', "-"]


def record(*options):
    return zeprof("record", *TIMING, *options, "--")


def ranks_in(lab, trace):
    return sorted(process["rank"] for process in lab.json("report", trace)["processes"])


@pytest.mark.parametrize("outer, inner", [
    ("srun-pmix", "intel"), ("srun-pmix", "openmpi"), ("srun", "script"), ("pals", "intel"), ("intel", "pals"),
    ("intel", "srun"), ("torchrun", "intel"), ("openmpi", "torchrun")])
def test_innermost_launcher_decides_the_rank(lab, outer, inner):
    run = lab.run([*launch(outer, 1, job="outer"), *launch(inner, 3), *record("-o", "t", "--ranks", "0,2"), *ONE])
    assert run.stdout.split() == ["0"] * 4 and run.ledger.counts == {"alpha": 3} and ranks_in(lab, "t") == [0, 2]


def test_real_hydra_inside_an_interactive_slurm_step_decides_the_rank(lab):
    shutil.which("mpiexec.mpich") or missing("mpiexec.mpich")
    lab.run([*launch("srun-pmix", 1), "mpiexec.mpich", "-launcher", "fork", "-n", 3, *record("-o", "t"), *ONE])
    assert ranks_in(lab, "t") == [0, 1, 2]


def test_slurms_daemon_overrides_the_variables_that_it_passes_on(lab):
    shutil.copy("/bin/sh", lab.folder / "slurmstepd")
    lab.run(["./slurmstepd", *launch("srun", 2, more="PMIX_RANK=0")[1:], *record("-o", "t"), *ONE])
    assert ranks_in(lab, "t") == [0, 1]


def test_rank_that_a_script_copies_is_no_launch_of_its_own(lab):
    copy = ["sh", "-c", 'RANK=$PMI_RANK WORLD_SIZE=$PMI_SIZE "$@"; :', "-"]
    for job, rank in [("a", 0), ("b", 1)]:
        lab.run([*launch("intel", 2, [rank], job), *copy, *record(), *ONE])
    assert [ranks_in(lab, trace) for trace in traces_in(lab.folder)] == [[0], [1]]


@pytest.mark.parametrize("options, expected", [
    ("--ranks 0,2", [0, 2]), ("--ranks 3", [3]), ("--ranks 2-3", [2, 3]), ("--local-ranks 1", [1, 3])])
def test_rank_lists_name_the_workers_of_a_launcher_below_zeprof(lab, options, expected):
    torchrun = launch("torchrun", 4, [0, 1], more="RANK=$((2 * SLURM_PROCID + r))")
    run = lab.run([*launch("srun", 2, more="SLURM_LOCALID=0"), *record(*options.split()), *torchrun, *ONE])
    assert run.ledger.counts == {"alpha": 4}
    assert [ranks_in(lab, trace) for trace in traces_in(lab.folder)] == [expected]


@pytest.mark.parametrize("name, apart", [
    ("intel", "I_MPI_HYDRA_UUID"), ("torchrun", "SLURM_JOB_ID"), ("script", "PBS_JOBID")])
def test_overlapping_jobs_and_array_tasks_stay_apart(lab, name, apart):
    for job, rank, kernel in [(1, 0, "alpha"), (2, 1, "beta"), (2, 0, "beta"), (1, 1, "alpha")]:
        lab.run([*launch(name, 2, [rank], more=f"{apart}={job}"), *record(), *steps(f"open {kernel}=1 wait")])
    assert [counts(lab, trace) for trace in traces_in(lab.folder)] == [{"alpha": 2}, {"beta": 2}]


def attempt(lab, agent, number, size, profiler):
    """As with the c10d rendezvous, each attempt has another port."""
    more = (f"TORCHELASTIC_MAX_RESTARTS=3 TORCHELASTIC_RESTART_COUNT={number} MASTER_PORT={29500 + number} "
            f"TORCHELASTIC_ERROR_FILE=/tmp/torchelastic_{agent}/none_x/attempt_{number}/$r/error.json")
    run = lab.run([*launch("torchrun", size, more=more), *profiler, *steps(f"open {agent}=1 wait")])
    assert run.stdout.split() == ["0"] * size
    return run


@pytest.mark.parametrize("size", [1, 2])
@pytest.mark.parametrize("profiler, traces", [
    (record(), 2), (record("-o", "t.zeprof"), 2), (record("-o", "t.zeprof", "--force"), 1),
    (["env", f"LD_PRELOAD={LIBZEPROF}", "ZEPROF_COLLECT=timing", "ZEPROF_OUTPUT=t.zeprof"], 2)],
    ids=["default", "output", "force", "preload"])
def test_restarted_workers_join_their_own_job(lab, profiler, traces, size):
    for agent in ("alpha", "beta"):
        attempt(lab, agent, 0, size, profiler)
        attempt(lab, agent, 1, size, profiler)
    found = sorted((counts(lab, trace) for trace in traces_in(lab.folder)), key=list)
    assert found == [{"alpha": 2 * size}, {"beta": 2 * size}][-traces:]


def test_requeued_batch_job_adds_to_its_trace(lab):
    for count in (0, 1):
        lab.run([*record("-o", "t"), *ONE], env={"SLURM_JOB_ID": 5, "SLURM_RESTART_COUNT": count})
    lab.run([*record("-o", "t"), *ONE], env={"SLURM_JOB_ID": 6}, status=125)
    assert counts(lab, "t") == {"alpha": 2}


@pytest.mark.parametrize("name, options", [
    ("script", []), ("script", ["--force"]), ("srun", []), ("srun", ["--force"])])
def test_rank_that_starts_again_beside_a_running_one_joins_it(lab, name, options):
    first = lab.run([*launch(name, 2, [0]), *record("-o", "t", *options),
                     *steps("open beta=1 wait say=ready sleep=600000")], wait=False)
    assert first.hear() == "ready"
    runs = [lab.run([*launch(name, 2, [1]), *record("-o", "t", *options), *ONE]) for _ in range(2)]
    assert [run.stdout for run in runs] == ["0\n"] * 2 and "has started again" in runs[1].messages[0]
    wait_until(lambda: counts(lab, "t") == {"alpha": 2, "beta": 1})


def test_late_rank_whose_run_was_replaced_is_recorded_beside_it(lab):
    for job, rank, kernel in [("a", 0, "alpha"), ("b", 0, "beta"), ("a", 1, "alpha"), ("b", 1, "beta")]:
        lab.run([*launch("intel", 2, [rank], job), *record("-o", "t", "--force"), *steps(f"open {kernel}=1 wait")])
    assert (counts(lab, "t"), counts(lab, "t.1.zeprof")) == ({"beta": 2}, {"alpha": 1})


def test_rank_runs_whatever_is_wrong_with_the_directory_on_its_node(lab):
    run = lab.run([*launch("intel", 2), *record("-o", "no/such/place"), *ONE])
    assert run.stdout.split() == ["0", "0"] and counts(lab, "steps.1.zeprof") == {"alpha": 2}
    assert run.stderr.count("cannot record in") == 1
    run = lab.run([*launch("intel", 2), "env", "-C", "/proc", *record(), *ONE])
    assert run.ledger.counts == {"alpha": 2} and run.stderr.count("runs unprofiled") == 2


def test_job_of_one_rank_gets_its_report_though_pals_gives_no_size(lab):
    assert "alpha" in lab.run([*launch("pals", 1), *zeprof(*TIMING, "--", *ONE)]).stderr
    assert "alpha" not in lab.run([*launch("pals", 2, job="b"), *zeprof(*TIMING, "--", *ONE)]).stderr


@pytest.mark.parametrize("rank, period_s", [(0, 1), (50_000, 20)])
def test_ranks_of_a_job_of_unknown_size_seldom_ask_the_file_server(lab, rank, period_s):
    started = time.monotonic()
    run = lab.run([*launch("pals", 12, [rank]), *record(), "sh", "-c", 'LD_PRELOAD=$0:$LD_PRELOAD exec "$@"',
                   program("life/libstatx-counter.so"), *steps("open sleep=1500")])
    assert 2 <= run.stderr.count("forced statx") <= 2 + (time.monotonic() - started) / period_s


def leave_worker(lab, keeps_environment):
    """The program ends at once. Its worker uses the GPU once the file `go` exists."""
    hide = [] if keeps_environment else ["env", "-u", "ZEPROF_RUN"]
    worker = 'while [ ! -e go ]; do sleep 0.02; done; ZEPROF_RUN=$0 "$@"; touch done'
    return lab.run([*record(), "sh", "-c", f'exec {" ".join(hide)} setsid -f timeout 120 sh -c \'{worker}\' '
                    '"$ZEPROF_RUN" "$@" >/dev/null 2>&1', "-", *ONE], Simulator(options=("--machine", "machine")))


def let_worker_go(lab):
    (lab.folder / "go").touch()
    wait_until((lab.folder / "done").exists)


@pytest.mark.parametrize("is_visible", [True, False])
def test_worker_that_outlives_its_launcher_is_recorded(lab, is_visible):
    run = leave_worker(lab, is_visible)
    let_worker_go(lab)
    assert counts(lab, "sh.1.zeprof") == {"alpha": 1}
    assert not is_visible or re.search(r"process \d+ of the run goes on", run.stderr)


def test_late_worker_leaves_a_newer_run_of_the_same_name_alone(lab):
    leave_worker(lab, False)
    lab.run([*record(), "sh", "-c", '"$@"', "-", *steps("open beta=1 wait")])
    let_worker_go(lab)
    assert sorted((counts(lab, trace) for trace in traces_in(lab.folder)), key=list) == [{"alpha": 1}, {"beta": 1}]
