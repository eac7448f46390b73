"""Finds the programs that `make test` gets."""

import os
import shutil
import sys
from pathlib import Path

import pytest

_FOLDERS = [Path(sys.executable).parent, *os.get_exec_path(), *Path("/usr/lib/postgresql").glob("*/bin")]


def program(*names):
    """The path of the first of these that there is. With none, the test is skipped."""
    for name in names:
        if path := shutil.which(name, path=os.pathsep.join(map(str, _FOLDERS))):
            return path
    pytest.skip(f"needs {names[0]}")
