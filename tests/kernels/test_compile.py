"""The binaries that ship, built ahead of time with no GPU."""

import pytest
import torch
from triton.backends.compiler import GPUTarget

from flinch_kernels import probe, token_stats
from testing.kernels.cases import FLOATS

# The least that a block may use on any supported GPU: sm_86, sm_89 and sm_120.
SHARED_BYTES = 99 * 1024

pytestmark = pytest.mark.parametrize("capability", [80, 90, 100], ids="sm_{}".format)


def build(variant, capability):
    binary = variant.compile(GPUTarget("cuda", capability, 32))
    assert binary.asm["cubin"].startswith(b"\x7fELF")
    assert binary.metadata.shared <= SHARED_BYTES
    return binary.asm["ptx"]


@pytest.mark.parametrize(
    ("hidden", "units", "outputs", "dtype", "aligned"),
    [(4096, 1024, 64, torch.bfloat16, True), (576, 32, 11, torch.float16, False), (16384, 32, 64, torch.float32, True)],
    ids=str,
)
def test_probe_compiles_to_tensor_core_instructions(capability, hidden, units, outputs, dtype, aligned):
    assert "mma" in build(probe.probe_variant(hidden, units, outputs, dtype, aligned, probe.Tiling()), capability)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_token_stats_compiles_to_vector_loads(capability, dtype):
    assert ".v4.b32" in build(token_stats.token_stats_variant(dtype, token_stats.Tiling()), capability)
