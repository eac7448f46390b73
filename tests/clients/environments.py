"""Installs other people's programs in a folder of their own, so that their pins never bear on ours."""

import subprocess
import sys
from pathlib import Path

UV = Path(sys.executable).with_name("uv")


def install_python(folder, *requirements):
    """The `bin` folder of a new environment."""
    _run(UV, "venv", "--python", sys.executable, folder)
    _run(UV, "pip", "install", "--python", folder / "bin" / "python", *requirements)
    return folder / "bin"


def install_node(folder, *requirements):
    quiet = ["--no-audit", "--no-fund", "--no-update-notifier"]
    _run("npm", "install", "--prefix", folder, "--ignore-scripts", "--no-package-lock", *quiet, *requirements)


def _run(*argv):
    result = subprocess.run(argv, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stderr
