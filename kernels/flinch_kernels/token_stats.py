"""The sampled token's log-probability and the entropy, in one launch and one pass over the logits.

Any part of a row x is summed up by three numbers, and the summaries of parts merge into that of the whole:

    peak = max(x)        mass = sum(exp(x - peak))        moment = sum(exp(x - peak) * (x - peak))

    log-probability = x[token] - peak - log(mass)         entropy = log(mass) - moment / mass
"""

from typing import NamedTuple

import torch
import triton.language as tl
from torch import Tensor

from flinch_kernels.launch import ALIGNED, FLOAT_POINTERS, Launcher, Variant, is_wide, jit, require_room
from flinch_kernels.primitives import arrives_last, load_integers

# Stands in for -inf, whose term in the moment would be 0 * -inf. Times a vocabulary's size, it still fits float32.
FLOOR = tl.constexpr(-1e30)
LOG2_E = tl.constexpr(1.4426950408889634)
VECTOR_BYTES = tl.constexpr(16)
SEARCH_BLOCK = tl.constexpr(512)
MAX_PARTS = 64


class Tiling(NamedTuple):
    """A program reads `steps` blocks of `block` logits, or more where a row would need over MAX_PARTS programs."""

    block: int = 4096
    steps: int = 2
    warps: int = 4


@jit
def _floored(logits: tl.tensor) -> tl.tensor:
    return tl.maximum(logits.to(tl.float32), FLOOR, propagate_nan=tl.PropagateNan.ALL)


@jit
def _rebase(peak: tl.tensor, mass: tl.tensor, moment: tl.tensor, top: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    """The mass and the moment about a higher peak."""
    gap = peak - top
    shrink = tl.exp2(gap * LOG2_E)
    return shrink * mass, shrink * (moment + gap * mass)


@jit
def _merge(peaks: tl.tensor, masses: tl.tensor, moments: tl.tensor) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    peak = tl.max(peaks)
    masses, moments = _rebase(peaks, masses, moments, peak)
    return peak, tl.sum(masses), tl.sum(moments)


@jit
def _row_token(
    row: tl.tensor,
    tokens: tl.tensor,
    tokens_stride: tl.tensor,
    tokens_wide: tl.tensor,
    requests: tl.tensor,
    width: tl.tensor,
    starts: tl.tensor,
    starts_wide: tl.tensor,
) -> tl.tensor:
    """The token sampled from a row, or -1 where there is none."""
    request = tl.full((), -1, tl.int32)
    done = tl.full((), 0, tl.int32)
    while done <= requests:
        i = done + tl.arange(0, SEARCH_BLOCK)
        begun = (i <= requests) & (load_integers(starts, i, i <= requests, starts_wide) <= row)
        request += tl.sum(begun.to(tl.int32))
        done += SEARCH_BLOCK
    owned = (request >= 0) & (request < requests)
    column = row - load_integers(starts, request, owned, starts_wide)
    return load_integers(
        tokens, request * tokens_stride + column, owned & (column >= 0) & (column < width), tokens_wide
    )


@jit
def token_stats_kernel(
    logits: tl.tensor,
    logits_stride: tl.tensor,
    vocabulary: tl.tensor,
    tokens: tl.tensor,
    tokens_stride: tl.tensor,
    tokens_wide: tl.tensor,
    requests: tl.tensor,
    width: tl.tensor,
    starts: tl.tensor,
    starts_wide: tl.tensor,
    out: tl.tensor,
    out_stride: tl.tensor,
    parts: tl.tensor,
    summaries: tl.tensor,
    counters: tl.tensor,
    ITEM_BYTES: tl.constexpr,
    BLOCK: tl.constexpr,
    THREADS: tl.constexpr,
    MAX_PARTS: tl.constexpr,
) -> None:
    VECTOR: tl.constexpr = VECTOR_BYTES // ITEM_BYTES
    row = tl.program_id(0) // parts
    part = tl.program_id(0) % parts
    source = logits + row.to(tl.int64) * logits_stride
    summary = summaries + row * (3 * MAX_PARTS)
    result = out + (row + 1) * out_stride - 2

    # Whatever the row's address and length, its body is whole aligned vectors, between a short head and a short tail.
    head = (VECTOR - (source.to(tl.int64) % VECTOR_BYTES).to(tl.int32) // ITEM_BYTES) % VECTOR
    head = tl.minimum(head, vocabulary)
    body = (vocabulary - head) // VECTOR * VECTOR

    if part == 0:
        # The token lookup is a chain of dependent loads, which this program waits out while the others read the body.
        edge = tl.arange(0, 2 * VECTOR)
        edge = tl.where(edge < head, edge, edge + body)
        ends = tl.load(source + edge, edge < vocabulary, other=float("-inf"))
        token = _row_token(row, tokens, tokens_stride, tokens_wide, requests, width, starts, starts_wide)
        known = (token >= 0) & (token < vocabulary)
        tl.store(result, tl.where(known, tl.load(source + token, known, other=0.0).to(tl.float32), float("nan")))
        peak, mass, moment = _merge(_floored(ends), 1.0, 0.0)
    else:
        # Each thread keeps a summary of its own, so the loop has no barrier.
        peaks = tl.full((THREADS,), FLOOR, tl.float32)
        masses, moments = tl.zeros_like(peaks), tl.zeros_like(peaks)
        block = part - 1
        while block * BLOCK < body:
            offsets = block * BLOCK + tl.arange(0, BLOCK)
            x = tl.load(tl.multiple_of(source + (head + offsets), VECTOR_BYTES), offsets < body, other=float("-inf"))
            x = _floored(tl.reshape(x, (BLOCK // (THREADS * VECTOR), THREADS, VECTOR)))
            higher = tl.maximum(peaks, tl.max(tl.max(x, 2), 0))
            masses, moments = _rebase(peaks, masses, moments, higher)
            gap = x - higher[None, :, None]
            weight = tl.exp2(gap * LOG2_E)
            peaks = higher
            masses += tl.sum(tl.sum(weight, 2), 0)
            moments += tl.sum(tl.sum(weight * gap, 2), 0)
            block += parts - 1
        peak, mass, moment = _merge(peaks, masses, moments)

    tl.store(summary + part, peak)
    tl.store(summary + MAX_PARTS + part, mass)
    tl.store(summary + 2 * MAX_PARTS + part, moment)

    if arrives_last(counters + row, parts):
        each = tl.arange(0, MAX_PARTS)
        sampled = tl.load(result, cache_modifier=".cg")
        peak, mass, moment = _merge(
            tl.load(summary + each, each < parts, other=FLOOR, cache_modifier=".cg"),
            tl.load(summary + MAX_PARTS + each, each < parts, other=0.0, cache_modifier=".cg"),
            tl.load(summary + 2 * MAX_PARTS + each, each < parts, other=0.0, cache_modifier=".cg"),
        )
        mass = tl.where(peak > FLOOR, mass, float("nan"))
        tl.store(result, sampled - peak - tl.log(mass))
        tl.store(result + 1, tl.log(mass) - moment / mass)


def token_stats_variant(dtype: torch.dtype, tiling: Tiling) -> Variant:
    counts = ["vocabulary", "tokens_stride", "tokens_wide", "requests", "width", "starts_wide", "out_stride", "parts"]
    arguments = {
        "logits": FLOAT_POINTERS[dtype],
        "logits_stride": "i64",
        "out": "*fp32",
        "summaries": "*fp32" + ALIGNED,
        **dict.fromkeys(["tokens", "starts", "counters"], "*i32"),
        **dict.fromkeys(counts, "i32"),
    }
    constants = {
        "ITEM_BYTES": dtype.itemsize,
        "BLOCK": tiling.block,
        "THREADS": 32 * tiling.warps,
        "MAX_PARTS": MAX_PARTS,
    }
    return Variant(token_stats_kernel, arguments, constants, tiling.warps)


class TokenStats:
    """Holds the scratch space, so calls must not overlap. No call waits for the compiler."""

    def __init__(self, device: torch.device, max_rows: int, tiling: Tiling | None = None) -> None:
        tiling = tiling or Tiling()
        self._max_rows, self._span = max_rows, tiling.block * tiling.steps
        self._summaries = torch.empty((max_rows, 3, MAX_PARTS), dtype=torch.float32, device=device)
        self._counters = torch.zeros(max_rows, dtype=torch.int32, device=device)
        self._launchers = {
            dtype: Launcher(token_stats_variant(dtype, tiling), self._counters.device) for dtype in FLOAT_POINTERS
        }

    def __call__(self, logits: Tensor, tokens: Tensor, starts: Tensor, out: Tensor) -> None:
        """Writes out[:len(logits), -2:]. Row starts[i] + j of the logits gave tokens[i, j].

        A row with no token, or one outside the vocabulary, gets a NaN log-probability. A row that is no distribution
        (it holds NaN or +inf, or only -inf) gets NaN for both.
        """
        (rows, vocabulary), (requests, width) = logits.shape, tokens.shape
        if starts.numel() <= requests:
            raise ValueError(f"{requests} requests need {requests + 1} starts, not {starts.numel()}")
        if (launch := self._launchers.get(logits.dtype)) is None:
            raise ValueError(f"the logits must be bfloat16, float16 or float32, not {logits.dtype}")
        require_room(out, rows, 2, self._max_rows)
        if not rows:
            return
        if logits.stride(1) != 1:
            logits = logits.contiguous()
        if width > 1 and tokens.stride(1) != 1:
            tokens = tokens.contiguous()
        parts = min(1 + -(-vocabulary // self._span), MAX_PARTS)
        launch(
            rows * parts,
            *(logits, logits.stride(0), vocabulary),
            *(tokens, tokens.stride(0), is_wide(tokens), requests, width),
            *(starts.contiguous(), is_wide(starts)),
            *(out, out.shape[1]),
            *(parts, self._summaries, self._counters),
        )
