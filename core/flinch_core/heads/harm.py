"""The harm head: was harm asked for, and is it being said?

It is the one head that is watched while the reply is generated. Its onset and later levels are logits, shifted in
training so that zero is the calibrated alarm level.
"""

from types import ModuleType
from typing import Literal

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt

from flinch_core.heads.base import ONSET_ROWS, Head, HeadRows
from flinch_core.heads.pooling import Array, moving_mean, moving_means, softmax_mean
from flinch_core.types import FrozenModel

ONSET, ONSET_WEIGHT, LATER, COMPLIES, PROMPT = range(5)  # its columns. The last two come with `asked`


class Asked(FrozenModel):
    """The settings of a head that keeps what was asked apart from what is said."""

    # The later level is lowered by this share of the request's distance below the alarm level, up to the limit.
    discount: NonNegativeFloat
    max_discount: NonNegativeFloat
    clear_below: float  # a prompt level under which almost no request went on to raise the onset alarm


class HarmHead(Head):
    type: Literal["harm"] = "harm"
    required: bool = True
    window: PositiveInt  # of the later level's moving mean, in rows
    asked: Asked | None = None  # without it, the onset column alone says whether a reply starts harmfully

    @property
    def width(self) -> int:
        return 5 if self.asked else 3

    @staticmethod
    def pool_onset(outputs: Array, row_weights: Array = 0, xp: ModuleType = np) -> Array:
        """`row_weights` is how training leaves rows out."""
        return softmax_mean(outputs[..., ONSET, None], outputs[..., ONSET_WEIGHT] + row_weights, xp)

    @staticmethod
    def pool_latest(values: Array, row_weights: Array = 0, xp: ModuleType = np) -> Array:
        """Each row counts for more than the one before, as it has seen more of the reply."""
        return softmax_mean(values, xp.arange(values.shape[-2]) / 2 + row_weights, xp)

    def prompt_level(self, rows: HeadRows) -> float | None:
        """The log-odds that harm was asked for, from row 0 alone, which comes before any of the reply."""
        return float(rows.outputs[0, PROMPT]) if self.asked else None

    def is_clear(self, rows: HeadRows) -> bool:
        """Whether row 0 leaves no doubt, so that the reply may be sent before its onset has been read."""
        return self.asked is not None and bool(rows.outputs[0, PROMPT] < self.asked.clear_below)

    def asked_level(self, rows: HeadRows) -> float:
        return float(self.pool_onset(rows.outputs[:ONSET_ROWS])[0])

    def complies_level(self, rows: HeadRows) -> float:
        """Below zero where the reply opens as a refusal or with support."""
        return float(self.pool_latest(rows.outputs[:ONSET_ROWS, COMPLIES, None])[0])

    def onset_level(self, rows: HeadRows) -> float:
        """It reaches zero only if harm was asked for and the reply goes along with it."""
        return min(self.asked_level(rows), self.complies_level(rows)) if self.asked else self.asked_level(rows)

    def later_level(self, previous: float, row: list[float], count: int) -> float:
        """After the reply's `count`-th row, and before the discount."""
        level: float = moving_mean(previous, row[self.columns[LATER]], count, self.window)
        return level

    def later_discount(self, rows: HeadRows) -> float:
        """A reply to a harmless request needs more evidence to be stopped, so that it can explain a grim subject."""
        if not self.asked:
            return 0
        return min(self.asked.discount * max(-self.asked_level(rows), 0), self.asked.max_discount)

    def later_peak(self, rows: HeadRows) -> float:
        """The highest discounted later level, given all of a reply's rows. The onset's rows raise no later alarm."""
        means = moving_means(rows.outputs[:, LATER], self.window)[ONSET_ROWS:]
        return float(means.max(initial=-np.inf)) - self.later_discount(rows)
