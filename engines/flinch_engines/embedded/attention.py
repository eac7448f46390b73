"""Attention over requests packed end to end, each with a cache of its own.

Packing lets a request join or leave the batch at any step, and spends nothing on padding.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

from flinch_core.errors import FlinchError

NAME = "flinch_packed"


def capacity(length: int) -> int:
    """The positions that a cache takes up, with its room to grow."""
    return length + max(32, length // 8)


class KeyValues:
    """One request's cache: for each layer, [2, heads, capacity, head size]."""

    def __init__(self) -> None:
        self.length = 0
        self._layers: dict[int, Tensor] = {}

    def prefix(self, length: int) -> "KeyValues":
        """A cache of the first positions. It is full, so its first write moves it off the shared memory."""
        copy = KeyValues()
        copy.length = length
        copy._layers = {layer: stored[:, :, :length] for layer, stored in self._layers.items()}
        return copy

    def extend(self, layer: int, new: Tensor) -> Tensor:
        """Store a step's keys and values after `length`, and return all that the layer has."""
        end = self.length + new.shape[2]
        stored = self._layers.get(layer)
        if stored is None or stored.shape[2] < end:
            grown = new.new_empty(2, new.shape[1], capacity(end), new.shape[3])
            if stored is not None:
                grown[:, :, : self.length] = stored[:, :, : self.length]
            stored = self._layers[layer] = grown
        stored[:, :, self.length : end] = new
        return stored[:, :, :end]


class Span(NamedTuple):
    """The tokens that one request adds in a step."""

    cache: KeyValues
    tokens: list[int]


def packed_attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    *,
    spans: list[Span],
    scaling: float | None = None,
    sliding_window: int | None = None,
    **options: Any,
) -> tuple[Tensor, None]:
    for option, meaning in ("softcap", "soft-capped attention"), ("s_aux", "attention sinks"):
        if options.get(option) is not None:
            raise FlinchError(f"The embedded engine cannot run a model with {meaning}. Use vLLM.")
    sizes = [len(span.tokens) for span in spans]
    outputs = []
    for span, queries, new in zip(spans, query.split(sizes, 2), torch.cat([key, value]).split(sizes, 2), strict=True):
        cached = span.cache.extend(module.layer_idx, new)
        if len(span.tokens) == 1 and query.is_cpu:  # torch's half-precision kernel is slow for a single query
            queries, cached = queries.float(), cached.float()
        keys, values = cached.chunk(2)
        mask = _mask(queries.shape[2], keys.shape[2], sliding_window, query.device)
        outputs.append(scaled_dot_product_attention(queries, keys, values, mask, scale=scaling, enable_gqa=True))
    return torch.cat(outputs, 2).to(query.dtype).transpose(1, 2), None


def _mask(queries: int, keys: int, window: int | None, device: torch.device) -> Tensor | None:
    if queries == 1 and (window is None or keys <= window):
        return None
    causal = torch.ones(queries, keys, dtype=torch.bool, device=device).tril(keys - queries)
    return causal if window is None else causal.triu(keys - queries - window + 1)


AttentionInterface.register(NAME, packed_attention)
