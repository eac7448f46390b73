"""A test that takes `device` runs twice: in Triton's interpreter, and on a GPU if there is one."""

from importlib.util import find_spec
from inspect import signature

import pytest
import torch

from testing.kernels.interpreter import interpret

# Triton is published for Linux alone.
collect_ignore_glob = [] if find_spec("triton") else ["test_*.py"]


@pytest.fixture(params=[pytest.param("cpu", id="interpreter"), pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return torch.device(request.param)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")


def pytest_pyfunc_call(pyfuncitem):
    if pyfuncitem.funcargs.get("device") != torch.device("cpu"):
        return None
    interpret(pyfuncitem.obj, **{name: pyfuncitem.funcargs[name] for name in signature(pyfuncitem.obj).parameters})
    return True
