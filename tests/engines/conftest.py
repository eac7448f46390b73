import os
from importlib.util import find_spec

import pytest

from testing.vllm_plugin.preloaded import preloaded


@pytest.fixture(scope="session")
def needs_vllm():
    if find_spec("vllm") is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("vLLM is not installed")


@pytest.fixture(scope="session")
def vllm_home(needs_vllm, tmp_path_factory):
    return tmp_path_factory.mktemp("vllm")


@pytest.fixture(scope="session")
def forked(needs_vllm):
    with preloaded() as start:
        yield start
