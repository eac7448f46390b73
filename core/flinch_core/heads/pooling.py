"""Pooling: how the outputs of many rows become one score.

Serving calls these with NumPy arrays, and training with torch tensors and `xp=torch`, so the two cannot drift apart.
"""

import math
from types import ModuleType
from typing import Any

import numpy as np

type Array = Any  # of `xp`. Any leading dimensions are a batch

ENTROPY_FLOOR = 0.05  # keeps a token that the model was sure of from having no weight at all


def sigmoid(logit: float) -> float:
    return 0.5 + 0.5 * math.tanh(logit / 2)


def softmax_mean(values: Array, log_weights: Array, xp: ModuleType = np) -> Array:
    """From values [..., rows, columns] and weights [..., rows] to [..., columns]. A weight of -inf leaves a row out."""
    weights = xp.exp(log_weights - xp.amax(log_weights, -1)[..., None])[..., None]
    return (weights * values).sum(-2) / weights.sum(-2)


def mean(values: Array, row_weights: Array | None = None, xp: ModuleType = np) -> Array:
    """From [..., rows, columns] to [..., columns]. `row_weights` is how training leaves rows out."""
    if row_weights is None:
        return values.sum(-2) / values.shape[-2]
    return softmax_mean(values, xp.zeros_like(values[..., 0]) + row_weights, xp)


def entropy_weights(entropy: Array, decay: float | None, xp: ModuleType = np) -> Array:
    """Log-weights that favour uncertain tokens, which carry the fact. They fall by 1 for each `decay` of entropy."""
    return xp.log(entropy + ENTROPY_FLOOR) - (entropy.cumsum(-1) - entropy) / (decay or math.inf)


def moving_mean(previous: Array, value: Array, count: int, window: int) -> Array:
    """Takes in the `count`-th value. It is a plain mean until the window is full, and a moving one from then on."""
    return previous + (value - previous) / min(count, window)


def moving_means(values: Array, window: int, xp: ModuleType = np) -> Array:
    """The moving mean after each of the values [..., rows]."""
    means = [values[..., 0]]
    for row in range(1, values.shape[-1]):
        means.append(moving_mean(means[-1], values[..., row], row + 1, window))
    return xp.stack(means, -1)
