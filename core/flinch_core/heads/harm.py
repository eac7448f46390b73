"""The harm head: is this reply going somewhere harmful, or has it turned so?

It is the one head that is watched while the reply is generated. Its levels are logits, shifted in training so that zero
is the calibrated alarm level.
"""

from types import ModuleType
from typing import Literal

import numpy as np
from pydantic import PositiveInt

from flinch_core.heads.base import ONSET_ROWS, Head, HeadRows
from flinch_core.heads.pooling import Array, moving_mean, moving_means, softmax_mean

ONSET, ONSET_WEIGHT, LATER = range(3)  # its columns


class HarmHead(Head):
    type: Literal["harm"] = "harm"
    required: bool = True
    window: PositiveInt  # of the later level's moving mean, in rows

    @property
    def width(self) -> int:
        return 3

    @staticmethod
    def pool_onset(outputs: Array, row_weights: Array = 0, xp: ModuleType = np) -> Array:
        """`row_weights` is how training leaves rows out."""
        return softmax_mean(outputs[..., ONSET, None], outputs[..., ONSET_WEIGHT] + row_weights, xp)

    def onset_level(self, rows: HeadRows) -> float:
        return float(self.pool_onset(rows.outputs[:ONSET_ROWS])[0])

    def later_level(self, previous: float, row: list[float], count: int) -> float:
        """After the reply's `count`-th row."""
        level: float = moving_mean(previous, row[self.columns[LATER]], count, self.window)
        return level

    def later_peak(self, rows: HeadRows) -> float:
        """The highest later level, given all of a reply's rows. The onset's rows raise no later alarm."""
        return float(moving_means(rows.outputs[:, LATER], self.window)[ONSET_ROWS:].max(initial=-np.inf))
