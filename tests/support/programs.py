"""Programs that some tests need from the system."""

import os
import shutil
from pathlib import Path

import pytest


def system_program(name):
    """The program's path. Where it is absent the test is skipped, or failed in CI."""
    # Debian keeps these two out of an ordinary user's PATH.
    folders = [*os.get_exec_path(), "/usr/sbin", *Path("/usr/lib/postgresql").glob("*/bin")]
    if path := shutil.which(name, path=os.pathsep.join(map(str, folders))):
        return path
    give_up = pytest.fail if os.getenv("STATEPATH_TEST_REQUIRE_PROGRAMS") == "1" else pytest.skip
    return give_up(f"{name} is not installed")
