"""Jobs under the real Intel MPI, torchrun and Slurm. docs/testing.md says how to ask for them."""
import shlex

import pytest

from beds import Simulator
from lab import words
from launchers import ISOLATED, intel_mpiexec, slurm, torchrun
from life import PYTHON, TIMING, counts, steps, traces_in, zeprof

ONE = steps("open alpha=1 wait")
# Other processes cannot find a simulated machine through /proc from inside another process table.
BED = Simulator(options=("--machine", "machine"))


def record(*options):
    return zeprof("record", *TIMING, *options, "--")


def line(*command):
    return shlex.join(words(command))


def ranks_in(lab, trace):
    return sorted(process["rank"] for process in lab.json("report", trace)["processes"])


def by_kernel(lab):
    """The counts and ranks of each trace in the test's folder."""
    return sorted((sorted(counts(lab, trace).items()), ranks_in(lab, trace)) for trace in traces_in(lab.folder))


def in_turn(rank, kernel, turns):
    """A rank that starts zeprof only when its turn has come: `turns` has one digit for each rank."""
    script = (f'turn=$(echo {turns} | cut -c $(({rank} + 1))); until [ $turn = 0 -o -e turn$turn ]; do sleep 0.05; '
              'done; "$@"; touch turn$((turn + 1))')
    return ["sh", "-ec", script, "-", *record(), *steps(f"open {kernel}=10 wait")]


def test_overlapping_intel_mpi_jobs_have_complete_traces_of_their_own(lab):
    jobs = [line(*intel_mpiexec(3), *in_turn("PMI_RANK", *job)) for job in [("alpha", "035"), ("beta", "412")]]
    run = lab.run([*ISOLATED, "sh", "-ec", f"{jobs[0]} & {jobs[1]}; wait $!"], BED)
    assert run.ledger.counts == {"alpha": 30, "beta": 30}
    assert by_kernel(lab) == [([("alpha", 30)], [0, 1, 2]), ([("beta", 30)], [0, 1, 2])]


@pytest.mark.parametrize("place", ["inside", "outside"])
@pytest.mark.parametrize("rendezvous", [
    ["--master_addr=127.0.0.1"], ["--rdzv_backend=c10d", "--rdzv_endpoint=127.0.0.1:29400", "--rdzv_conf=is_host=1"]],
    ids=["static", "c10d"])
def test_torchrun_job_that_restarts_has_one_complete_trace(lab, rendezvous, place):
    """In the first attempt, worker 1 fails once worker 0 is waiting, and torchrun ends that."""
    def job(kernel):
        script = (f'work="open {kernel}=10 wait"; [ $TORCHELASTIC_RESTART_COUNT = 0 ] || exec "$0" $work; '
                  f'[ $RANK = 1 ] || exec "$0" $work say=ready sleep=600000 >{kernel}; '
                  f'until [ -s {kernel} ]; do sleep 0.05; done; exec "$0" $work exit=3')
        launcher = torchrun(2, "--max_restarts=1", *rendezvous)
        start = [*launcher, *record("-o", "t.zeprof")] if place == "inside" else [*record(), *launcher]
        assert lab.run([*ISOLATED, *start, "sh", "-c", script, *steps("")], BED).ledger.counts == {kernel: 40}

    job("alpha")
    job("beta")
    assert by_kernel(lab) == [([("alpha", 40)], [0, 0, 1, 1]), ([("beta", 40)], [0, 0, 1, 1])]


@pytest.mark.parametrize("mpi", ["none", "pmi2", "pmix"])
def test_steps_of_a_slurm_job_have_traces_of_their_own(lab, mpi):
    jobs = [line("srun", "--overlap", f"--mpi={mpi}", "-n", 3, *in_turn("SLURM_PROCID", *job))
            for job in [("alpha", "035"), ("beta", "412")]]
    lab.run([*slurm(lab), "salloc", "-n", 6, "sh", "-ec", f"{jobs[0]} & {jobs[1]}; wait $!"], BED)
    assert by_kernel(lab) == [([("alpha", 30)], [0, 1, 2]), ([("beta", 30)], [0, 1, 2])]


def test_intel_mpi_inside_an_interactive_slurm_step_decides_the_rank(lab):
    inner = [*intel_mpiexec(3), *record("-o", "t", "--ranks", "0,2"), *ONE]
    terminal = [PYTHON, "-c", "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))"]
    run = lab.run([*slurm(lab), *terminal, "srun", "--mpi=pmix", "--pty", "sh", "-ec", 'test $PMIX_RANK = 0; "$@"', "-",
                   *inner], BED, wait=False)
    run.process.wait(180)
    assert run.finish().ledger.counts == {"alpha": 3} and ranks_in(lab, "t") == [0, 2], run.stdout


def test_rank_list_above_srun_names_the_workers_of_torchrun(lab):
    launcher = line(*torchrun(2, "--nnodes=2", "--master_addr=127.0.0.1"))
    run = lab.run([*slurm(lab), "srun", "-n", 2, *record("-o", "t", "--ranks", "0,2"), "sh", "-c",
                   f'{launcher} --node_rank=$SLURM_PROCID "$@"', "-", *ONE], BED)
    assert run.ledger.counts == {"alpha": 4} and ranks_in(lab, "t") == [0, 2]


def test_tasks_of_a_slurm_job_array_stay_apart(lab):
    tasks = [line("srun", *in_turn("SLURM_PROCID", *job)) for job in [("alpha", "03"), ("beta", "21")]]
    lab.run([*slurm(lab), "sbatch", "--wait", "--array=0-1", "-n", 2, "--wrap",
             f"if [ $SLURM_ARRAY_TASK_ID = 0 ]; then {tasks[0]}; else {tasks[1]}; fi"], BED)
    assert by_kernel(lab) == [([("alpha", 20)], [0, 1]), ([("beta", 20)], [0, 1])]


def test_signal_from_scancel_arrives_once_and_slurm_sees_the_programs_death(lab):
    listener = ("import os, signal, subprocess; signal.pthread_sigmask(signal.SIG_BLOCK, {40, 41})\n"
                "step = '{SLURM_JOB_ID}.{SLURM_STEP_ID}'.format(**os.environ)\n"
                "subprocess.run(['scancel', '--signal=40', step]); print(signal.sigwait({40}))\n"
                "subprocess.run(['sh', '-c', f'kill -41 {os.getppid()}'])  # it comes after any second copy\n"
                "print(signal.sigwait({40, 41}), flush=True); os.kill(os.getpid(), signal.SIGUSR1)")
    run = lab.run([*slurm(lab), "srun", *record(), PYTHON, "-c", listener], BED, status=None)
    assert run.stdout.split() == ["40", "41"] and "task 0: User defined signal 1" in run.stderr
