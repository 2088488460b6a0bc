import os
import sys
import tempfile
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[1] / "e2e"))
pytest.register_assert_rewrite("installing")

from beds import ROOT  # noqa: E402
from installing import sh  # noqa: E402


@pytest.fixture(scope="session")
def place():
    """Unlike pytest's folders, other users can enter this one."""
    with tempfile.TemporaryDirectory(prefix="zeprof-install-") as name:
        os.chmod(name, 0o755)
        yield Path(name)


@pytest.fixture(scope="session")
def dist(place):
    sh('tools/package "$out"', ROOT, out=place / "dist")
    return place / "dist"
