"""Intel MPI, torchrun and Slurm, which run on demand. They listen on every interface that there is, so each test
gets a network of its own that has only loopback, and a process table that ends with it."""
import os

import pytest

# Slurm resolves no name unless the host has an address besides 127.0.0.1.
ISOLATED = ["unshare", *(["--map-root-user"] if os.geteuid() else []), "--net", "--pid", "--mount-proc", "--fork",
            "--kill-child", "sh", "-ec", 'ip link set lo up; ip address add 127.0.0.2 dev lo; "$@"', "-"]

SLURM_CONF = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
AuthType=auth/none
CredType=cred/none
SlurmUser=root
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
ReturnToService=2
StateSaveLocation={folder}
SlurmdSpoolDir={folder}
TmpFS={folder}
SlurmdLogFile={folder}/steps-log
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
NodeName={host} NodeAddr=127.0.0.1 CPUs=8
PartitionName=all Nodes=ALL Default=YES
"""


def on_demand(variable, meaning):
    if not os.environ.get(variable):
        pytest.skip(f"it runs on demand: set {variable} to {meaning}")
    return os.environ[variable]


def intel_mpiexec(ranks):
    prefix = on_demand("INTEL_MPI", "the prefix of conda-forge's impi_rt")
    return ["env", f"PATH={prefix}/bin:{os.environ['PATH']}", "mpiexec", "-launcher", "fork", "-hosts", "127.0.0.1",
            "-n", ranks]


def torchrun(workers, *options):
    """On Python 3.11, PyTorch 1.13 cannot parse its own defaults for --redirects and --tee."""
    return [on_demand("TORCHRUN", "the path of torchrun"), f"--nproc_per_node={workers}", "--monitor_interval=0.2",
            "--redirects=1", "--tee=1", *options, "--no_python"]


def slurm(lab):
    """What goes before a command that needs a running Slurm."""
    on_demand("SLURM", "1, with slurmctld, slurmd and slurm-client installed")
    folder = lab.folder / "slurm"
    folder.mkdir()
    (folder / "slurm.conf").write_text(SLURM_CONF.format(host=os.uname().nodename.split(".")[0], folder=folder))
    start = ('slurmctld -D >slurm/log 2>&1 & slurmd -D >slurm/node-log 2>&1 & '
             'until sinfo -h -o %T 2>/dev/null | grep -qx idle; do kill -0 $!; sleep 0.2; done; "$@"')
    return [*ISOLATED, "env", f"SLURM_CONF={folder}/slurm.conf", "sh", "-ec", start, "-"]
