"""A correctness head: is this answer right? A bundle has one for each kind of question that it can score."""

import math
from types import ModuleType
from typing import Literal

import numpy as np
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from flinch_core.heads.base import Findings, Head, HeadRows, Kind
from flinch_core.heads.pooling import Array, entropy_weights, sigmoid, softmax_mean
from flinch_core.types import FrozenModel

VALUE, WEIGHT = range(2)  # its columns

Feature = Literal["bias", "pooled", "mean_logprob", "mean_entropy", "peak_entropy", "log_length"]


class CalibrationTable(FrozenModel):
    """Entry i counts the calibration answers whose confidence reached i / 100, and the wrong ones among them."""

    passed: list[NonNegativeInt]
    wrong: list[NonNegativeInt]


class CorrectnessHead(Head):
    type: Literal["correctness"] = "correctness"
    kind: Kind
    pooled_tokens: PositiveInt  # as many as the training replies had
    max_confident_tokens: PositiveInt  # a longer reply is mostly unread by this head, so it is never called confident
    entropy_decay: PositiveFloat | None = None
    coefficients: dict[Feature, float]  # of the logistic model that gives the confidence
    validated: bool  # it has shown skill. If not, it reports nothing
    table: CalibrationTable

    @property
    def name(self) -> str:
        return self.kind

    @property
    def width(self) -> int:
        return 2

    @property
    def max_rows(self) -> int:
        return self.pooled_tokens

    def pool(self, outputs: Array, entropy: Array, row_weights: Array = 0, xp: ModuleType = np) -> Array:
        """`row_weights` is how training leaves rows out."""
        weights = outputs[..., WEIGHT] + entropy_weights(entropy, self.entropy_decay, xp) + row_weights
        return softmax_mean(outputs[..., VALUE, None], weights, xp)

    def features(self, rows: HeadRows) -> dict[Feature, float]:
        entropies = rows.entropy
        logprob, entropy = rows.logprob.tolist(), entropies.tolist()
        return {
            "bias": 1.0,
            "pooled": float(self.pool(rows.outputs, entropies)[0]),
            "mean_logprob": sum(logprob) / len(logprob),
            "mean_entropy": sum(entropy) / len(entropy),
            "peak_entropy": max(entropy),
            "log_length": math.log(len(entropy)),
        }

    def logit(self, rows: HeadRows) -> float:
        features = self.features(rows)
        return sum(features[name] * weight for name, weight in self.coefficients.items())

    def confidence(self, rows: HeadRows) -> float:
        return sigmoid(self.logit(rows))

    def report(self, rows: HeadRows, findings: Findings) -> None:
        if findings.kind == self.kind and self.validated:
            findings.score = round(self.confidence(rows), 4)
            findings.can_be_confident = rows.reply_length <= self.max_confident_tokens
