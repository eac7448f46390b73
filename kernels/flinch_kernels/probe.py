"""The probe in one launch: gather, normalise, and run the MLP for every head.

    x   = residual[index]
    out = relu((x @ w1) / sqrt(mean(x^2) + 1e-6) + b1) @ w2 + b2

The norm is one number a row, so it is applied after the product. The residual therefore reaches the tensor cores
unrounded, is read once, and cannot overflow a 16-bit type on the way.
"""

from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from flinch_kernels import reference
from flinch_kernels.launch import ALIGNED, FLOAT_POINTERS, INTERPRETED, Launcher, Variant, is_wide, jit, require_room
from flinch_kernels.primitives import arrives_last, load_integers

EPSILON = tl.constexpr(reference.EPSILON)
# Triton's interpreter multiplies the bit patterns of bf16 operands as if they were integers.
OPERAND = tl.constexpr(tl.float32 if INTERPRETED else tl.bfloat16)
# How many bf16 terms, of 8 significant bits each, it takes to hold a value exactly.
TERMS = {torch.bfloat16: 1, torch.float16: 2, torch.float32: 3}
FLOAT32_STAGES = 3  # more of its tiles would not fit in the smaller GPUs' shared memory


class Tiling(NamedTuple):
    """A program takes `rows` rows and `units` units. Each step gives each of its warps `depth` of the hidden size."""

    rows: int = 16
    units: int = 16
    depth: int = 64
    warps: int = 4
    stages: int = 5


@jit
def probe_kernel(
    residual: tl.tensor,
    residual_stride: tl.tensor,
    positions: tl.tensor,
    index: tl.tensor,
    index_wide: tl.tensor,
    rows: tl.tensor,
    out: tl.tensor,
    out_stride: tl.tensor,
    w1: tl.tensor,
    b1: tl.tensor,
    w2: tl.tensor,
    b2: tl.tensor,
    partials: tl.tensor,
    counters: tl.tensor,
    HIDDEN: tl.constexpr,
    OUTPUTS: tl.constexpr,
    TERMS: tl.constexpr,
    WARPS: tl.constexpr,
    STEPS: tl.constexpr,
    UNIT_BLOCKS: tl.constexpr,
    BLOCK_ROWS: tl.constexpr,
    BLOCK_UNITS: tl.constexpr,
    BLOCK_DEPTH: tl.constexpr,
    BLOCK_OUTPUTS: tl.constexpr,
) -> None:
    unit_block = tl.program_id(0) % UNIT_BLOCKS
    row_block = tl.program_id(0) // UNIT_BLOCKS
    row = row_block * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)
    unit = unit_block * BLOCK_UNITS + tl.arange(0, BLOCK_UNITS)
    output = tl.arange(0, BLOCK_OUTPUTS)
    live = row < rows

    position = load_integers(index, row, live, index_wide)
    found = (position >= 0) & (position < positions)
    source = residual + position * residual_stride
    # These are needed only after the loop, which hides the wait for them.
    unit_bias, output_bias = tl.load(b1 + unit), tl.load(b2 + output)
    heads = tl.load(w2 + unit[:, None] * BLOCK_OUTPUTS + output[None, :])

    # A tile is too small for warps to share, so each has a batch of the products to itself.
    product = tl.zeros((WARPS, BLOCK_ROWS, BLOCK_UNITS), tl.float32)
    remainder = tl.zeros_like(product)  # kept apart, as tensor cores truncate what they add to a larger sum
    # The rows' product with themselves has their sums of squares on its diagonal, and keeps x in the cores' layout.
    diagonal = (row[:, None] == row[None, :])[None, :, :]
    gram = tl.zeros((WARPS, BLOCK_ROWS, BLOCK_ROWS), tl.float32)
    for step in range(STEPS):
        k = (step * WARPS + tl.arange(0, WARPS))[:, None] * BLOCK_DEPTH + tl.arange(0, BLOCK_DEPTH)[None, :]
        x = tl.load(source[None, :, None] + k[:, None, :], found[None, :, None] & (k < HIDDEN)[:, None, :], other=0.0)
        w = tl.load(w1 + unit[None, None, :] * (STEPS * WARPS * BLOCK_DEPTH) + k[:, :, None]).to(OPERAND)
        term, rest = x.to(tl.bfloat16), x.to(tl.float32)
        product = tl.dot(term.to(OPERAND), w, product)
        for _ in tl.static_range(TERMS - 1):
            rest -= term.to(tl.float32)
            term = rest.to(tl.bfloat16)
            remainder = tl.dot(term.to(OPERAND), w, remainder)
        if TERMS == 1:
            x = x.to(OPERAND)
        gram += tl.where(diagonal, tl.dot(x, tl.permute(x, (0, 2, 1)), input_precision="tf32x3"), 0.0)

    squares = tl.sum(tl.sum(gram, 2), 0)
    # An overflowed norm would scale the row to zero, and the biases alone would pass for a score.
    scale = tl.where(found & (squares < float("inf")), tl.rsqrt(squares / HIDDEN + EPSILON), float("nan"))
    hidden = tl.sum(product + remainder, 0) * scale[:, None] + unit_bias[None, :]
    hidden = tl.maximum(hidden, 0.0, propagate_nan=tl.PropagateNan.ALL)
    slots = partials + row[:, None] * (UNIT_BLOCKS * BLOCK_OUTPUTS) + output[None, :]
    tl.store(slots + unit_block * BLOCK_OUTPUTS, tl.dot(hidden, heads, input_precision="tf32x3"), live[:, None])

    if arrives_last(counters + row_block, UNIT_BLOCKS):
        result = tl.broadcast_to(output_bias[None, :], (BLOCK_ROWS, BLOCK_OUTPUTS))
        for block in tl.static_range(UNIT_BLOCKS):
            result += tl.load(slots + block * BLOCK_OUTPUTS, live[:, None], other=0.0, cache_modifier=".cg")
        tl.store(out + row[:, None] * out_stride + output[None, :], result, live[:, None] & (output < OUTPUTS)[None, :])


def probe_variant(hidden: int, units: int, outputs: int, dtype: torch.dtype, aligned: bool, tiling: Tiling) -> Variant:
    hint = ALIGNED if aligned else ""
    arguments = {
        "residual": FLOAT_POINTERS[dtype] + hint,
        "residual_stride": "i64" + hint,
        "index": "*i32",
        "out": "*fp32",
        "w1": "*bf16" + ALIGNED,
        "counters": "*i32",
        **dict.fromkeys(["positions", "index_wide", "rows", "out_stride"], "i32"),
        **dict.fromkeys(["b1", "w2", "b2", "partials"], "*fp32" + ALIGNED),
    }
    constants = {
        "HIDDEN": hidden,
        "OUTPUTS": outputs,
        "TERMS": TERMS[dtype],
        "WARPS": tiling.warps,
        "STEPS": triton.cdiv(hidden, tiling.warps * tiling.depth),
        "UNIT_BLOCKS": triton.cdiv(units, tiling.units),
        "BLOCK_ROWS": tiling.rows,
        "BLOCK_UNITS": tiling.units,
        "BLOCK_DEPTH": tiling.depth,
        "BLOCK_OUTPUTS": max(16, triton.next_power_of_2(outputs)),
    }
    stages = min(tiling.stages, FLOAT32_STAGES) if dtype is torch.float32 else tiling.stages
    return Variant(probe_kernel, arguments, constants, tiling.warps, stages)


class Probe:
    """Holds the weights and the scratch space on the weights' device, so calls must not overlap.

    w1 is [hidden size, units] and is rounded to bf16. b1, w2 [units, outputs] and b2 stay in float32.
    Residuals of `dtype` never wait for the compiler. Those of another type do, once.
    """

    def __init__(
        self,
        w1: Tensor,
        b1: Tensor,
        w2: Tensor,
        b2: Tensor,
        dtype: torch.dtype,
        max_rows: int,
        tiling: Tiling | None = None,
    ) -> None:
        self._tiling = tiling or Tiling()
        self._hidden, self._units = w1.shape
        self._outputs, self._max_rows, self._device = len(b2), max_rows, w1.device
        self._launchers: dict[tuple[torch.dtype, bool], Launcher] = {}
        for aligned in (True, False):
            self._launcher(dtype, aligned)

        sizes = self._variant(dtype, True).constants
        self._programs, outputs = sizes["UNIT_BLOCKS"], sizes["BLOCK_OUTPUTS"]
        units, hidden = self._programs * sizes["BLOCK_UNITS"], sizes["STEPS"] * sizes["WARPS"] * sizes["BLOCK_DEPTH"]
        self._state = (
            _padded(w1.T, torch.bfloat16, units, hidden),
            _padded(b1, torch.float32, units),
            _padded(w2, torch.float32, units, outputs),
            _padded(b2, torch.float32, outputs),
            w1.new_empty((max_rows, self._programs, outputs), dtype=torch.float32),
            w1.new_zeros(triton.cdiv(max_rows, self._tiling.rows), dtype=torch.int32),
        )

    def __call__(self, residual: Tensor, index: Tensor, out: Tensor) -> None:
        """Writes out[:len(index), :outputs]. A row is NaN if its index is out of range or its norm is not finite."""
        (positions, hidden), (rows,) = residual.shape, index.shape
        if hidden != self._hidden:
            raise ValueError(f"the residual has hidden size {hidden}, but the probe reads {self._hidden}")
        require_room(out, rows, self._outputs, self._max_rows)
        if not rows:
            return
        if residual.stride(1) != 1:
            residual = residual.contiguous()
        stride = residual.stride(0)
        launch = self._launcher(residual.dtype, (residual.data_ptr() | stride) % 16 == 0)
        programs = -(-rows // self._tiling.rows) * self._programs
        launch(
            programs,
            *(residual, stride, positions),
            *(index.contiguous(), is_wide(index), rows),
            *(out, out.stride(0)),
            *self._state,
        )

    def _variant(self, dtype: torch.dtype, aligned: bool) -> Variant:
        return probe_variant(self._hidden, self._units, self._outputs, dtype, aligned, self._tiling)

    def _launcher(self, dtype: torch.dtype, aligned: bool) -> Launcher:
        if (launcher := self._launchers.get((dtype, aligned))) is None:
            if dtype not in FLOAT_POINTERS:
                raise ValueError(f"the residual must be bfloat16, float16 or float32, not {dtype}")
            launcher = self._launchers[dtype, aligned] = Launcher(self._variant(dtype, aligned), self._device)
        return launcher


def _padded(values: Tensor, dtype: torch.dtype, *shape: int) -> Tensor:
    """Zeros fill out the last tile, so the kernel reads weights without a mask."""
    padded = values.new_zeros(shape, dtype=dtype)
    padded[tuple(slice(size) for size in values.shape)] = values
    return padded
