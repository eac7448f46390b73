"""Pooling for the heads that ask about the request, and not about the reply."""

import math
from types import ModuleType

import numpy as np

from flinch_core.heads.base import ONSET_ROWS
from flinch_core.heads.pooling import Array, softmax_mean


def request_mean(values: Array, row_weights: Array = 0, xp: ModuleType = np) -> Array:
    """Row 0 counts as much as the rest of the onset together, since a refusal's words say little about the request."""
    return softmax_mean(values, (xp.arange(values.shape[-2]) == 0) * math.log(ONSET_ROWS - 1) + row_weights, xp)
