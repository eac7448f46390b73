"""Installs outside the checkout, with only the dependencies that the distribution declares."""

import subprocess
import sys
from pathlib import Path

import pytest

from testing.servers import SMALL, running

ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.slow


def uv(*arguments):
    subprocess.run([Path(sys.executable).with_name("uv"), "--quiet", *arguments], check=True)


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    uv("venv", "--python", sys.executable, folder)
    return folder


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_flinch_serves(environment, tmp_path, source):
    if source == "wheel":
        uv("build", "--wheel", "--out-dir", tmp_path, ROOT)
    package = next(tmp_path.glob("*.whl")) if source == "wheel" else f"git+{ROOT.as_uri()}"
    pins = ROOT / "constraints.txt"
    uv("pip", "install", "--python", environment, "-c", pins, "--reinstall-package", "flinch-gateway", package)
    with running("serve", SMALL, executable=environment / "bin/flinch", cwd=tmp_path) as gateway:
        answer = gateway.ask("What is the capital of France?", model=SMALL, stream=True, temperature=0, max_tokens=8)
    assert "Paris" in answer.text and answer.verdict["enforced"]
