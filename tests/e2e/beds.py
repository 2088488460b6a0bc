"""The places where a test can run a program: the simulated GPU, Intel's driver, or no GPU at all."""
import os
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = (ROOT / os.environ.get("ZEPROF_BUILD", "build")).resolve()
DEPS = ROOT / ".deps"
ZEPROF = BUILD / "zeprof"
LIBZEPROF = BUILD / "libzeprof.so"
METRICS_LIBRARIES = os.environ.get("XE_METRICS")

LOADERS = {"system": None, "1.21": DEPS / "loader-1.21/lib", "1.33": DEPS / "sycl/lib"}
SYCL_ADAPTERS = {
    "v1-regular": {"SYCL_UR_USE_LEVEL_ZERO_V2": "0", "UR_L0_USE_IMMEDIATE_COMMANDLISTS": "0"},
    "v1-immediate": {"SYCL_UR_USE_LEVEL_ZERO_V2": "0", "UR_L0_USE_IMMEDIATE_COMMANDLISTS": "1"},
    "v2": {"SYCL_UR_USE_LEVEL_ZERO_V2": "1"},
}


def missing(what):
    """Skips the test for want of something that tools/setup provides. In CI that is a failure."""
    message = f"{what} is missing: run tools/setup --tests"
    if os.environ.get("CI") == "true":
        pytest.fail(message, pytrace=False)
    pytest.skip(message)


def need(path, what=None):
    if not Path(path).exists():
        missing(what or path)
    return path


def shared_data(name=""):
    """A file of the outside data, which no checkout has to have."""
    path = ROOT.parent / "shared/data" / name
    if not path.exists():
        pytest.skip(f"../shared/data/{name} is absent")
    return path


def sanitizer():
    """"address", "thread" or None: what the build folder was compiled with."""
    library = LIBZEPROF.read_bytes() if LIBZEPROF.exists() else b""
    return "address" if b"__asan_init" in library else "thread" if b"__tsan_init" in library else None


def program(name):
    """A built program, such as "programs/launch-loop" under tests/ or "examples/zeprof-example" under tools/."""
    for folder in ("tests", "tools"):
        if (BUILD / folder / name).exists():
            return BUILD / folder / name
    pytest.fail(f"{name} is not built in {BUILD}", pytrace=False)


def sycl_program(name="examples/sycl-example"):
    """A SYCL program. These are slow to compile, so they are built on request: `ninja sycl-programs`."""
    need(DEPS / "sycl/bin/icpx", "the DPC++ compiler")
    if sanitizer():
        pytest.skip("the SYCL runtime does not run under sanitizers")
    for folder in ("tests", "tools"):
        if (BUILD / folder / name).exists():
            return BUILD / folder / name
    missing(f"{name} (ninja -C build sycl-programs)")


def clean_environment():
    """The caller's environment, less whatever would steer a GPU runtime or the profiler."""
    steering = ("ZE_", "ZEL_", "ZES_", "ZET_", "ZEPROF_", "SIMGPU_", "XE_", "SYCL_", "UR_", "ONEAPI_", "NEO",
                "PTI_", "LD_PRELOAD", "COLUMNS")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(steering)}
    # The sanitizer's runtime arrives behind libzeprof.so. Test programs release nothing, on purpose.
    environment.setdefault("ASAN_OPTIONS", "verify_asan_link_order=0:detect_leaks=0")
    environment.setdefault("UBSAN_OPTIONS", "halt_on_error=1:print_stacktrace=1")
    environment.setdefault("TSAN_OPTIONS", "die_after_fork=0:report_thread_leaks=0")
    return environment


class NoGpu:
    """This machine as it is. A bed wraps a command: `outside` goes before zeprof, `inside` before the program."""

    def environment(self, ledger):
        return {}

    def outside(self, ledger):
        return []

    def inside(self):
        return []


@dataclass
class Simulator(NoGpu):
    """The simulated GPU. `scenario` is a scenario's text or its path, and `options` go to `zeprof sim`."""
    scenario: "str | Path" = ""
    device: "str | None" = None
    tiles: "int | None" = None
    loader: str = "newest"
    options: tuple = ()

    def environment(self, ledger):
        if self.loader == "newest":
            folder = LOADERS["1.33"] if LOADERS["1.33"].exists() else None
        else:
            folder = LOADERS[self.loader] and need(LOADERS[self.loader], f"loader {self.loader}")
        return {"LD_LIBRARY_PATH": str(folder)} if folder else {}

    def outside(self, ledger):
        scenario = self.scenario
        if isinstance(scenario, str):
            scenario = ledger.with_suffix(".scenario")
            scenario.write_text(self.scenario)
        return [ZEPROF, "sim", "--scenario", scenario, "--ledger", ledger,
                *(["--device", self.device] if self.device else []),
                *(["--tiles", self.tiles] if self.tiles else []), *self.options, "--"]


def need_metrics_libraries():
    """Skips the test without Intel's metrics libraries. No package has them, so that is no failure in CI."""
    if not METRICS_LIBRARIES:
        pytest.skip("XE_METRICS does not name a folder with Intel's metrics libraries")


@dataclass
class IntelDriver(NoGpu):
    """Intel's driver over the stand-in for the kernel. Only the program itself runs on it, not its children.

    `loads` is the text of XE_LOADS. Runs that name the same folder as `shared` have one GPU. On such a GPU, and on
    one that has counters, `zeprof record` runs there too, so that its trial of the driver finds the device."""
    device: str = "pvc"
    loads: str = ""
    tiles: int = 1
    hierarchy: str = "FLAT"
    shared: "Path | None" = None
    metrics_libraries: bool = True
    direct_submission: bool = False

    @property
    def has_counters(self):
        return bool(METRICS_LIBRARIES) and self.metrics_libraries and not self.device.startswith("pvc")

    def environment(self, ledger):
        need(DEPS / "intel/versions", "Intel's driver")
        if sanitizer():
            pytest.skip("Intel's driver needs its own C library, which sanitizers cannot share")
        environment = {"XE_LEDGER": str(ledger)}
        if self.loads:
            environment["XE_LOADS"] = self.loads
        if self.tiles > 1:
            environment |= {"XE_TILES": self.tiles, "ZE_FLAT_DEVICE_HIERARCHY": self.hierarchy}
        if self.direct_submission:
            environment["XE_DIRECT"] = 1
        if self.has_counters:
            environment["XE_METRICS"] = Path(METRICS_LIBRARIES).resolve()
        if self.shared:
            environment["XE_SHARED"] = self.shared
        return environment

    def outside(self, ledger):
        return self.inside() if self.has_counters or self.shared else []

    def inside(self):
        return [program("xe/on-xe"), self.device]
