"""What the heads share that give each part of a reply its own confidence."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from flinch_core.heads.base import Head, HeadRows
from flinch_core.heads.pooling import Array

PREDICTS, HAS_SEEN = range(2)  # their columns: of the token that a row predicts, and of the one before it
MAX_ROWS = 2048  # which bounds a reply's memory, and the time of its verdict


class Answer(NamedTuple):
    """As much of a reply's text as a head has rows for."""

    text: str
    token_ends: Sequence[int]  # one for each of those rows


class Parts(NamedTuple):
    """Some words or claims of an answer, in order."""

    ranges: Sequence[tuple[int, int]]
    features: dict[str, Array]  # each has a value for every part


class SpanHead(Head):
    coefficients: dict[str, float]  # of the logistic model that gives a part's confidence
    validated: bool  # it has shown skill. If not, it is never read

    @property
    def width(self) -> int:
        return 2

    @property
    def max_rows(self) -> int:
        return MAX_ROWS if self.validated else 0

    def logits(self, parts: Parts) -> Array:
        return np.zeros(len(parts.ranges)) + weighted(parts.features, self.coefficients)


def skilled[Some: SpanHead](heads: Iterable[Head], sort: type[Some]) -> Some | None:
    return next((head for head in heads if isinstance(head, sort) and head.validated), None)


def weighted(features: Mapping[str, Array], coefficients: Mapping[str, float]) -> Array:
    return coefficients.get("bias", 0) + sum(coefficients.get(name, 0) * value for name, value in features.items())


def token_features(rows: HeadRows, answer: Answer, ranges: Sequence[tuple[int, int]]) -> dict[str, Array]:
    """The probe's outputs and the token statistics, over the tokens of each range."""
    starts, ends = np.array(ranges, int).reshape(-1, 2).T
    # The tokens of a split character end where the one before them does, so they count towards that character.
    earlier = np.searchsorted(answer.token_ends, starts, "right")
    is_at_edge = np.searchsorted(answer.token_ends, starts, "left")
    first = np.minimum(earlier, np.where(starts > 0, is_at_edge + 1, 0))
    after = np.searchsorted(answer.token_ends, ends, "left") + 1

    def total(values: Array) -> Array:
        sums = np.concatenate([[0], values.cumsum()])
        return sums[after] - sums[first]

    # The last token of a reply that was cut has no row that has seen it.
    has_seen = np.append(rows.outputs[1:, HAS_SEEN], rows.outputs[-1, PREDICTS])
    return {
        "predicts": total(rows.outputs[:, PREDICTS]) / (after - first),
        "has_seen": total(has_seen) / (after - first),
        "surprise": np.log1p(np.maximum(-total(rows.logprob), 0)),
        "entropy": np.log1p(np.maximum(total(rows.entropy), 0)),
        "first_entropy": rows.entropy[first],
        "is_figure": np.array([answer.text[start].isdigit() for start, _ in ranges], float),
    }
