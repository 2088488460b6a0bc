"""Fixtures of the end-to-end tests. docs/testing.md describes the beds."""
import pytest

pytest.register_assert_rewrite("lab", "ledger")

from lab import Lab  # noqa: E402 (it must be imported after the line above)


def pytest_configure(config):
    config.addinivalue_line("markers", "threads: uses several threads, and must be clean under ThreadSanitizer")
    config.option.reportchars += "s"  # a skip is always announced, with its reason
    # Legacy sysman has no energy for a tile under the flat hierarchy; test_older_drivers.py covers that.
    config.option.deselect = [*(config.option.deselect or []), "tests/e2e/test_telemetry.py::"
                              "test_each_tile_has_its_own_sensors[legacy-FLAT"]


@pytest.fixture
def lab(tmp_path):
    lab = Lab(tmp_path)
    yield lab
    lab.close()


@pytest.fixture(scope="module")
def module_lab(tmp_path_factory):
    """For a recording that several tests of a module share."""
    lab = Lab(tmp_path_factory.mktemp("module"))
    yield lab
    lab.close()
