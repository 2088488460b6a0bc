"""--collect +mpi: blocking MPI calls as a cause of idle time."""
import os
import re
import shutil
import subprocess

import pytest

from beds import BUILD, LIBZEPROF, ROOT, Simulator, missing, program
from launchers import ISOLATED, intel_mpiexec
from life import PYTHON, steps, zeprof
from test_ranks import LAUNCHERS

SOURCES = ROOT / "tests/mpi"


class Mpi:
    """Intel MPI's runtime package has no headers, so it runs what was built for MPICH, whose interface it shares."""

    def __init__(self, name, folder):
        self.name, self.folder, self.family = name, folder, "mpich" if name == "intel" else name
        if not shutil.which(LAUNCHERS[self.family][0]):
            missing(LAUNCHERS[self.family][0])
        self.launcher = [*LAUNCHERS[self.family], "-n", 2]
        if name == "intel":
            self.launcher = [*ISOLATED, *intel_mpiexec(2)]
        self.c = self.build("mpicc", "c", SOURCES / "exchange.c")

    def build(self, compiler, name, *arguments):
        library = program("life/liblibrary_user.so")
        command = [f"{compiler}.{self.family}", "-g", *arguments, library, "-o", name,
                   f"-Wl,-rpath,{library.parent},--allow-shlib-undefined"]
        if self.name == "intel":
            libraries = os.environ["INTEL_MPI"] + "/lib"
            shown = subprocess.run([*command, "-show"], capture_output=True, text=True, check=True).stdout.split()
            command = [{"-lmpich": "-lmpi", "-lmpichfort": "-lmpifort"}.get(word, word) for word in shown]
            command[1:1] = [f"-L{libraries}", f"-Wl,-rpath,{libraries}"]
        subprocess.run(command, cwd=self.folder, check=True)
        return self.folder / name

    def record(self, lab, *command, env=None):
        """Rank 0 is recorded."""
        record = zeprof("record", "-o", "t", "--ranks", 0, "--collect", "sites,mpi", "--require", "mpi", "--")
        variables = [f"{name}={value}" for name, value in (env or {}).items()]
        run = lab.run([*self.launcher, "env", *variables, *record, *command], Simulator())
        run.trace = lab.folder / "t"
        return run


@pytest.fixture(scope="module", params=["openmpi", "mpich", "intel"])
def mpi(request, tmp_path_factory):
    return Mpi(request.param, tmp_path_factory.mktemp(request.param))


def marked_sites(source):
    lines = enumerate((SOURCES / source).read_text().splitlines(), 1)
    return {(re.search(r"MPI_\w+", line)[0], source, number) for number, line in lines
            if re.search(r"(/\*|!) site", line)}


def sites_of(run):
    """Each line runs three times. A call to which a busy host brings rank 0 late may have no stack."""
    sites = [site for site in run.report["idle_sites"] if site["cause"] == "mpi"]
    lines = {(site["call"], os.path.basename(site["place"]["file"]), site["place"]["line"])
             for site in sites if site["place"]}
    assert sum(site["count"] for site in sites) == 3 * len(lines)
    return lines


def assert_c_program_is_explained(run):
    assert sites_of(run) == marked_sites("exchange.c")
    summary, measured_ns = run.report["summary"], int(run.stdout)
    # A rank may be put off between the program's reading of the clock and zeprof's.
    assert measured_ns / 2 < summary["idle_ns"]["mpi"] <= summary["mpi_ns"] <= measured_ns


def test_calls_from_c_are_the_cause_at_their_lines(lab, mpi):
    run = mpi.record(lab, mpi.c)
    assert_c_program_is_explained(run)
    (finding,) = (finding for finding in run.report["findings"] if finding["rule"] == "mpi-waits")
    assert finding["place"]["line"] in [line for _, _, line in marked_sites("exchange.c")]


def test_calls_from_each_fortran_binding_are_the_cause_at_their_lines(lab, mpi):
    """Intel MPI's mpi_f08 cannot read gfortran's descriptor of a buffer, with or without zeprof."""
    left_out = ["MPI_Reduce"] if mpi.name == "intel" else []
    run = mpi.record(lab, mpi.build("mpif90", "fortran", SOURCES / "exchange.f90"), *left_out)
    assert sites_of(run) == {site for site in marked_sites("exchange.f90") if site[0] not in left_out}


@pytest.mark.parametrize("how", ["preloaded", "linked", "built in"])
def test_another_tool_sees_every_call_and_each_counts_once(lab, mpi, how):
    if mpi.name == "openmpi" and not os.environ.get("LONG_TESTS"):
        pytest.skip("it runs on demand: set LONG_TESTS")
    tool = SOURCES / "other_tool.c"
    if how != "built in":
        tool = mpi.build("mpicc", "libtool.so", "-shared", "-fPIC", tool)
    command = mpi.c if how == "preloaded" else mpi.build("mpicc", "with-tool", SOURCES / "exchange.c", tool)
    run = mpi.record(lab, command, env={"LD_PRELOAD": tool} if how == "preloaded" else {})
    assert run.stderr.count("the other tool saw 3 calls") == 2
    assert_c_program_is_explained(run)


def test_an_mpi_that_python_opens_in_a_scope_of_its_own_is_found(lab, mpi):
    module = mpi.build("mpicc", "module.so", "-shared", "-fPIC", SOURCES / "exchange.c")
    assert_c_program_is_explained(
        mpi.record(lab, PYTHON, "-c", "import ctypes, sys; sys.exit(ctypes.CDLL(sys.argv[1]).main())", module))


def test_a_large_form_that_the_mpi_lacks_falls_back_to_the_small_one(lab):
    (lab.folder / "old.c").write_text("int MPI_Bcast(void *data, int count) { return 100 + count; }")
    subprocess.run(["cc", "-shared", "-fPIC", "old.c", "-o", "old.so"], cwd=lab.folder, check=True)
    script = ("import ctypes as c; c.CDLL('./old.so'); call = c.CDLL(None).MPI_Bcast_c\n"
              "print(call(None, c.c_long(5)), call(None, c.c_long(2**32 + 5)))")
    assert lab.record([PYTHON, "-c", script], options=["--collect", "mpi"]).stdout == "105 2\n"


def test_only_the_wrappers_have_mpi_and_only_on_request(lab):
    symbols = subprocess.run(["nm", "-D", LIBZEPROF], capture_output=True, text=True, check=True).stdout
    assert "mpi" not in symbols.lower()
    dynamic = subprocess.run(["readelf", "-d", BUILD / "libzeprof-mpi.so"], capture_output=True, text=True).stdout
    assert "libmpi" not in dynamic
    assert "libzeprof-mpi" not in lab.record(["printenv", "LD_PRELOAD"], options=["--collect", "timing"]).stdout
    run = lab.preload(steps("open alpha=1 wait"), env={"ZEPROF_COLLECT": "mpi"})
    assert [note for note in run.report["notes"] if "without libzeprof-mpi.so" in note]
