"""What every head has: its columns, the rows that it reads, and what it reports about a reply."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from pydantic import ConfigDict, NonNegativeInt, model_validator

from flinch_core.heads.pooling import Array
from flinch_core.types import FrozenModel

TOKEN_STATS = 2  # the columns that follow the probe's own: the sampled token's log-probability, and the entropy
ONSET_ROWS = 6  # the last prompt token, and the states that have seen each of the first five tokens

Kind = str  # of request: one of KINDS, or the name of an operator's own head


class HeadRows(NamedTuple):
    """One head's part of a reply's first rows."""

    table: Array  # [rows, the head's columns and then the token statistics]
    reply_length: int  # in rows, with those that the head does not read

    @property
    def outputs(self) -> Array:
        return self.table[:, :-TOKEN_STATS]

    @property
    def logprob(self) -> Array:
        return self.table[:, -2]

    @property
    def entropy(self) -> Array:
        return np.maximum(self.table[:, -1], 0)  # rounding can leave it just below zero


@dataclass
class Findings:
    """What the heads report about one reply, before any policy is applied. Each fills in its own fields."""

    kind: Kind = "other"
    score: float | None = None  # the chance that the answer is right, on the bundle's own scale
    can_be_confident: bool = False  # false where most of the answer lay beyond the rows that were scored
    token_scores: Sequence[float] | None = None  # for each token of the answer, the chance that it is sound
    crisis: bool = False  # someone's life or safety may be at risk now


class Head(FrozenModel):
    """A head's entry in the manifest, and how it is served. Subclass it, and list the subclass in `registry.py`."""

    type: str
    columns: list[NonNegativeInt]  # of the probe's outputs, in the order that the subclass gives
    required: bool = False  # whether a reader that does not know the type must refuse the bundle

    @property
    def name(self) -> str:
        """What `flinch probe train --only` calls it."""
        return self.type

    @property
    def width(self) -> int:
        """How many columns it must have."""
        return 1

    @property
    def max_rows(self) -> int | None:
        """How many of a reply's first rows it reads. None is all of them."""
        return ONSET_ROWS

    def report(self, rows: HeadRows, findings: Findings) -> None:
        """Heads report in the manifest's order, so each sees the findings of those before it."""

    @model_validator(mode="after")
    def _has_its_columns(self) -> Self:
        if len(self.columns) != self.width:
            raise ValueError(f"the {self.name} head has {len(self.columns)} columns, and needs {self.width}")
        return self


class UnknownHead(Head):
    """One from a later Flinch, or from a package that is not installed. It is kept whole, and reports nothing."""

    model_config = ConfigDict(extra="allow")

    @property
    def width(self) -> int:
        return len(self.columns)

    @property
    def max_rows(self) -> int:
        return 0
