"""Public data sets, which are not part of the repository."""

import os
from pathlib import Path

import pytest

from tests.support.server import ROOT


def data_path(name):
    """A file or folder under STATEPATH_TEST_DATA. Where it is absent the test is skipped."""
    path = Path(os.getenv("STATEPATH_TEST_DATA", ROOT.parent / "shared" / "data"), name)
    if not path.exists():
        pytest.skip(f"{name} is not in the folder that STATEPATH_TEST_DATA names")
    return path
