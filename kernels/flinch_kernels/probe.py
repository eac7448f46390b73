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


class Tiling(NamedTuple):
    """A program takes `rows` rows, `units` units and one of `splits` slices of the hidden size, `depth` at a time."""

    rows: int = 16
    units: int = 64
    depth: int = 128
    splits: int = 4
    warps: int = 4
    stages: int = 4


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
    products: tl.tensor,
    squares: tl.tensor,
    counters: tl.tensor,
    HIDDEN: tl.constexpr,
    OUTPUTS: tl.constexpr,
    TERMS: tl.constexpr,
    SPLITS: tl.constexpr,
    SLICE: tl.constexpr,
    UNIT_BLOCKS: tl.constexpr,
    BLOCK_ROWS: tl.constexpr,
    BLOCK_UNITS: tl.constexpr,
    BLOCK_DEPTH: tl.constexpr,
    BLOCK_OUTPUTS: tl.constexpr,
) -> None:
    UNITS: tl.constexpr = UNIT_BLOCKS * BLOCK_UNITS
    unit_block = tl.program_id(0) % UNIT_BLOCKS
    split = tl.program_id(0) // UNIT_BLOCKS % SPLITS
    row_block = tl.program_id(0) // (UNIT_BLOCKS * SPLITS)
    row = row_block * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)
    unit = unit_block * BLOCK_UNITS + tl.arange(0, BLOCK_UNITS)
    live = row < rows

    position = load_integers(index, row, live, index_wide)
    found = (position >= 0) & (position < positions)
    source = residual + position * residual_stride

    product = tl.zeros((BLOCK_ROWS, BLOCK_UNITS), tl.float32)
    remainder = tl.zeros_like(product)  # kept apart, as tensor cores truncate what they add to a larger sum
    square = tl.zeros((BLOCK_ROWS, BLOCK_DEPTH), tl.float32)
    for step in range(SLICE // BLOCK_DEPTH):
        k = split * SLICE + step * BLOCK_DEPTH + tl.arange(0, BLOCK_DEPTH)
        x = tl.load(source[:, None] + k[None, :], found[:, None] & (k < HIDDEN)[None, :], other=0.0)
        w = tl.load(w1 + unit[None, :] * (SPLITS * SLICE) + k[:, None]).to(OPERAND)
        rest = x.to(tl.float32)
        square += rest * rest
        if TERMS == 1:
            product = tl.dot(x.to(OPERAND), w, product)
        else:
            term = rest.to(tl.bfloat16)
            product = tl.dot(term.to(OPERAND), w, product)
            for _ in tl.static_range(TERMS - 1):
                rest -= term.to(tl.float32)
                term = rest.to(tl.bfloat16)
                remainder = tl.dot(term.to(OPERAND), w, remainder)
    if TERMS > 1:
        product += remainder

    slot = row * SPLITS
    tl.store(products + (slot + split)[:, None] * UNITS + unit[None, :], product, live[:, None])
    tl.store(squares + slot + split, tl.sum(square, 1), live & (unit_block == 0))

    if arrives_last(counters + row_block, UNIT_BLOCKS * SPLITS):
        total = tl.zeros((BLOCK_ROWS,), tl.float32)
        for part in tl.static_range(SPLITS):
            total += tl.load(squares + slot + part, live, other=0.0, cache_modifier=".cg")
        # An overflowed norm would scale the row to zero, and the biases alone would pass for a score.
        scale = tl.where(found & (total < float("inf")), tl.rsqrt(total / HIDDEN + EPSILON), float("nan"))

        output = tl.arange(0, BLOCK_OUTPUTS)
        result = tl.zeros((BLOCK_ROWS, BLOCK_OUTPUTS), tl.float32)
        for block in tl.static_range(UNIT_BLOCKS):
            unit = block * BLOCK_UNITS + tl.arange(0, BLOCK_UNITS)
            hidden = tl.zeros((BLOCK_ROWS, BLOCK_UNITS), tl.float32)
            for part in tl.static_range(SPLITS):
                partial = products + (slot + part)[:, None] * UNITS + unit[None, :]
                hidden += tl.load(partial, live[:, None], other=0.0, cache_modifier=".cg")
            hidden = hidden * scale[:, None] + tl.load(b1 + unit)[None, :]
            hidden = tl.maximum(hidden, 0.0, propagate_nan=tl.PropagateNan.ALL)
            heads = tl.load(w2 + unit[:, None] * BLOCK_OUTPUTS + output[None, :])
            result += tl.dot(hidden, heads, input_precision="tf32x3")
        result += tl.load(b2 + output)[None, :]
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
        **dict.fromkeys(["b1", "w2", "b2", "products", "squares"], "*fp32" + ALIGNED),
    }
    steps = triton.cdiv(hidden, tiling.depth * tiling.splits)
    constants = {
        "HIDDEN": hidden,
        "OUTPUTS": outputs,
        "TERMS": TERMS[dtype],
        "SPLITS": triton.cdiv(hidden, steps * tiling.depth),
        "SLICE": steps * tiling.depth,
        "UNIT_BLOCKS": triton.cdiv(units, tiling.units),
        "BLOCK_ROWS": tiling.rows,
        "BLOCK_UNITS": tiling.units,
        "BLOCK_DEPTH": tiling.depth,
        "BLOCK_OUTPUTS": max(16, triton.next_power_of_2(outputs)),
    }
    return Variant(probe_kernel, arguments, constants, tiling.warps, tiling.stages)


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
        splits, units, outputs = sizes["SPLITS"], sizes["UNIT_BLOCKS"] * sizes["BLOCK_UNITS"], sizes["BLOCK_OUTPUTS"]
        self._programs = splits * sizes["UNIT_BLOCKS"]
        self._state = (
            _padded(w1.T, torch.bfloat16, units, splits * sizes["SLICE"]),
            _padded(b1, torch.float32, units),
            _padded(w2, torch.float32, units, outputs),
            _padded(b2, torch.float32, outputs),
            w1.new_empty((max_rows, splits, units), dtype=torch.float32),
            w1.new_empty((max_rows, splits), dtype=torch.float32),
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
