"""Makes a bfloat16 model run well on the CPU at hand."""

import ctypes
from typing import Any

import psutil
import torch
from torch import Tensor, nn


class PackedLinear(nn.Module):
    """A linear layer whose weights are laid out once for oneDNN, which otherwise does so on every call."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self._packed = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), 32)
        self.weight, self.bias = linear.weight, linear.bias  # models read its dtype; its pages are mapped, not held

    def forward(self, x: Tensor) -> Tensor:
        output: Tensor = torch.ops.mkldnn._linear_pointwise(x, self._packed, self.bias, "none", [], "")
        return output


def release_memory() -> None:
    """Caches of many sizes leave gigabytes of holes in glibc's heap, which it keeps unless told."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def tune(model: Any) -> None:
    if any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16")):
        for name, module in list(model.named_modules()):
            if type(module) is nn.Linear and module.weight.dtype == torch.bfloat16:
                model.set_submodule(name, PackedLinear(module))
    elif psutil.virtual_memory().available > 3 * model.get_memory_footprint():
        model.float()  # bfloat16 is emulated here, and far slower
