"""Compiles a kernel for a stated signature, and launches it.

Triton's own launcher specialises on the value and alignment of each argument. That costs host time at every step, and
stalls a serving engine on the compiler whenever a new combination turns up.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
import triton
from torch import Tensor
from triton.compiler import ASTSource

INTERPRETED: bool = triton.knobs.runtime.interpret
FLOAT_POINTERS = {torch.bfloat16: "*bf16", torch.float16: "*fp16", torch.float32: "*fp32"}
ALIGNED = ":16"

jit: Callable[[Callable[..., Any]], Any] = triton.jit  # the same decorator, with a type


@dataclass(frozen=True)
class Variant:
    """One binary of a kernel."""

    kernel: Any
    arguments: Mapping[str, str]  # Triton's type names, followed by ALIGNED where the value is a multiple of 16
    constants: Mapping[str, int]  # these come after the arguments in the kernel's signature
    warps: int
    stages: int = 1

    def compile(self, target: Any = None) -> Any:
        """For the current GPU, or for a `GPUTarget`, which needs no GPU."""
        names = self.kernel.arg_names
        kinds = [self.arguments.get(name, "constexpr") for name in names]
        signature = {name: kind.removesuffix(ALIGNED) for name, kind in zip(names, kinds, strict=True)}
        hints = {(i,): [["tt.divisibility", 16]] for i, kind in enumerate(kinds) if kind.endswith(ALIGNED)}
        source = ASTSource(self.kernel, signature, dict(self.constants), hints)
        return triton.compile(source, target, {"num_warps": self.warps, "num_stages": self.stages})


class Launcher:
    """A variant, compiled and loaded onto a device. It runs on that device's current stream."""

    def __init__(self, variant: Variant, device: torch.device) -> None:
        self._constants = [variant.constants[name] for name in variant.kernel.arg_names[len(variant.arguments) :]]
        self._device = device.index
        self._kernel = variant.kernel
        if not INTERPRETED:
            with torch.cuda.device(device):
                self._kernel = variant.compile()
                self._kernel[1, 1, 1]  # binding a grid loads the binary, which the first step must not wait for

    def __call__(self, programs: int, *arguments: Tensor | int) -> None:
        if INTERPRETED:
            self._kernel[(programs,)](*arguments, *self._constants)
            return
        with torch.cuda.device(self._device):
            stream = triton.runtime.driver.active.get_current_stream(self._device)
            self._kernel[programs, 1, 1](*arguments, *self._constants, stream=stream)


def is_wide(integers: Tensor) -> int:
    """The flag by which `load_integers` tells int64 from int32."""
    if integers.dtype is torch.int64:
        return 1
    if integers.dtype is torch.int32:
        return 0
    raise ValueError(f"indices and tokens must be int32 or int64, not {integers.dtype}")


def require_room(out: Tensor, rows: int, columns: int, max_rows: int) -> None:
    """A write out of bounds would take the whole engine down, where an exception fails one step."""
    if rows > max_rows:
        raise ValueError(f"got {rows} rows, but max_rows is {max_rows}")
    height, width = out.shape
    if height < rows or width < columns or out.dtype is not torch.float32 or not out.is_contiguous():
        raise ValueError(f"the output must be contiguous float32, and at least [{rows}, {columns}]")
