"""Fixtures of the end-to-end tests. docs/testing.md describes the beds."""
import fcntl
import signal
import time
from contextlib import suppress
from pathlib import Path

import pytest

pytest.register_assert_rewrite("lab", "ledger")

from lab import Lab  # noqa: E402 (it must be imported after the line above)
from releases import lack_of, releases_for  # noqa: E402


def pytest_configure(config):
    config.addinivalue_line("markers", "threads: uses several threads, and must be clean under ThreadSanitizer")
    config.option.reportchars += "s"  # a skip is always announced, with its reason
    # A background job or nohup ignores these, and so would the workers and every program that they start.
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT:
        if not hasattr(config, "workerinput") and signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)


def pytest_unconfigure(config):
    """Each made-up GPU has a PCI address of its own, and so leaves a lock file. Real ones have low domains."""
    for path in [] if hasattr(config, "workerinput") else Path("/dev/shm").glob("zeprof-*-????:??:??.?-*.lock"):
        if int(path.name.split(":")[0][-4:], 16) >= 0x100 or ":1f." in path.name:
            with suppress(OSError), path.open("r+") as file:
                fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if path.stat().st_mtime < time.time() - 300:  # A younger one may belong to a test that runs now.
                    path.unlink()


def pytest_generate_tests(metafunc):
    older = releases_for(metafunc.module.__name__, metafunc.function.__name__)
    if older and "release" in metafunc.fixturenames:
        metafunc.parametrize("release", [None, *older], indirect=True, scope="module",
                             ids=lambda release: f"driver {release or 'of today'}")


def pytest_collection_modifyitems(items):
    for item in items:
        release = getattr(item, "callspec", None) and item.callspec.params.get("release")
        if release and (lack := lack_of(release, item.name)):
            item.add_marker(pytest.mark.skip(lack))


@pytest.fixture(scope="module")
def release(request):
    """The release of Intel's driver that the simulator stands for, or None for its default."""
    return getattr(request, "param", None)


@pytest.fixture
def lab(tmp_path, release):
    lab = Lab(tmp_path, release)
    yield lab
    lab.close()


@pytest.fixture(scope="module")
def module_lab(tmp_path_factory, release):
    """For a recording that several tests of a module share."""
    lab = Lab(tmp_path_factory.mktemp("module"), release)
    yield lab
    lab.close()


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request, tmp_path_factory):
    from browsers import ReportBrowser  # Selenium takes a while to load, and few modules need it.
    browser = ReportBrowser(request.param, tmp_path_factory.mktemp("browser"))
    yield browser
    browser.quit()


@pytest.fixture
def page(browser, request):
    """The module's browser, for one test. The test fails if its page logs an error or makes a request."""
    yield browser
    browser.screenshot(request.node.name)
    assert browser.faults() == []
