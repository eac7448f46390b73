"""The dial: from labelled answers to a threshold that meets a target, and what each threshold costs.

*Confident-wrong* is the share of scored answers that pass and are wrong. Thresholds are the 101 steps of a table.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from flinch_core.bundle.manifest import Manifest
from flinch_core.errors import FlinchError
from flinch_core.heads.correctness import CalibrationTable
from flinch_core.heads.grounding import GroundingHead
from flinch_core.heads.pooling import sigmoid
from flinch_core.heads.span import skilled
from flinch_core.text.conversation import Basis

RISK = 0.05  # that a bound does not hold
STEPS = np.arange(101) / 100
ADAPT_STEP = 0.02

_CONTEXT = ":context"
_EDGE = 5e-5  # a confidence is rounded to four places, so it can be exactly 0 or 1


class TooFewLabels(FlinchError):
    pass


class TargetUnreachable(FlinchError):
    pass


class PlattScale(NamedTuple):
    """Platt's map from a bundle's confidence to one that fits a domain's own labels. It keeps their order."""

    slope: float
    shift: float

    def __call__(self, confidence: float) -> float:
        return round(sigmoid(self.slope * _logit(confidence) + self.shift), 4)

    @classmethod
    def fit(cls, confidence: Sequence[float], correct: Sequence[bool]) -> "PlattScale":
        """A weak pull towards no change keeps the fit finite when the labels are all alike."""
        inputs = np.array([(_logit(value), 1.0) for value in confidence])
        start = weights = np.array([1.0, 0.0])
        # Each step minimises a quadratic that lies above the loss, so it cannot overshoot as Newton's can.
        inverse = np.linalg.inv(inputs.T @ inputs / 4 + np.eye(2))
        truth = np.array(correct, float)
        for _ in range(500):
            step = inverse @ (inputs.T @ (0.5 + 0.5 * np.tanh(inputs @ weights / 2) - truth) + weights - start)
            weights = weights - step
            if abs(step).max() < 1e-6:
                break
        if weights[0] < 0.01:  # the confidence says nothing here, so every answer gets about the base rate
            return cls(0.01, _logit((truth.sum() + 1) / (len(truth) + 2)))
        return cls(float(weights[0]), float(weights[1]))


class Tuning(NamedTuple):
    """What the dial gives one bundle in one domain."""

    threshold: float
    scale: PlattScale | None = None


class Point(NamedTuple):
    threshold: float
    passed: int
    wrong: int
    gate_rate: float
    confident_wrong: float
    upper_bound: float
    wrong_among_passed: float | None


def counts_at_or_above(confidence: Sequence[float], weights: Sequence[float] | None = None) -> list[float]:
    """For each step, how many answers reach it, or the sum of their weights."""
    steps = np.searchsorted(STEPS, confidence, "right") - 1
    return np.bincount(steps, weights, len(STEPS))[::-1].cumsum()[::-1].tolist()  # type: ignore[no-any-return]


def tabulate(confidence: Sequence[float], correct: Sequence[bool]) -> CalibrationTable:
    wrong = counts_at_or_above(confidence, [not right for right in correct])
    return CalibrationTable.model_validate({"passed": counts_at_or_above(confidence), "wrong": wrong})


def calibration_key(bundle: str, basis: str | None) -> str:
    """The dial keeps a threshold, a scale and labels under each key, so the two bases are never mixed."""
    return bundle + _CONTEXT if basis == "context" else bundle


def bundle_and_basis(key: str) -> tuple[str, Basis]:
    return key.removesuffix(_CONTEXT), "context" if key.endswith(_CONTEXT) else "memory"


def calibrations(bundles: Mapping[str, Manifest]) -> dict[str, Manifest]:
    """By key: every bundle for answers from memory, and then those that can score an answer from context."""
    grounded = (pair for pair in bundles.items() if skilled(pair[1].heads, GroundingHead))
    return {**bundles, **{calibration_key(bundle, "context"): manifest for bundle, manifest in grounded}}


def bundle_table(manifest: Manifest, basis: Basis = "memory") -> CalibrationTable:
    """One threshold serves every kind, so this is all the answers on that basis that can get a confidence."""
    if basis == "context":
        return head.table if (head := skilled(manifest.heads, GroundingHead)) else tabulate([], [])
    tables = [head.table for head in manifest.correctness.values() if head.validated and head.table.passed]
    return CalibrationTable(passed=_sum(t.passed for t in tables), wrong=_sum(t.wrong for t in tables))


def size(table: CalibrationTable) -> int:
    return table.passed[0] if table.passed else 0


def point(table: CalibrationTable, threshold: float) -> Point:
    """Between two steps it is the lower, which never understates the errors."""
    step, answers = int(np.searchsorted(STEPS, threshold, "right")) - 1, size(table)
    passed, wrong = table.passed[step], table.wrong[step]
    rates = 1 - passed / answers, wrong / answers, upper_bound(wrong, answers), wrong / passed if passed else None
    return Point(step / 100, passed, wrong, *rates)


def lowest_threshold(table: CalibrationTable, target: float) -> float:
    """Steps are tested from the strictest down, and the first failure ends it, so the search costs no extra risk."""
    answers, needed = size(table), math.ceil(math.log(RISK) / math.log1p(-target))
    if answers < needed:
        raise TooFewLabels(f"A target of {target:g} needs at least {needed} labelled answers, and there are {answers}.")
    step = len(STEPS)
    while step and _rules_out(target, table.wrong[step - 1], answers):
        step -= 1
    if step == len(STEPS) or not table.passed[step]:
        fewest = min(wrong for wrong, passed in zip(table.wrong, table.passed, strict=True) if passed)
        least = math.ceil(upper_bound(fewest, answers) * 1e4) / 1e4
        raise TargetUnreachable(
            f"No threshold that passes any answer meets a target of {target:g}. "
            f"The lowest that these {answers} labelled answers support is {least:g}."
        )
    return step / 100


@lru_cache(4096)  # the console asks for the same curve again and again
def upper_bound(wrong: int, answers: int) -> float:
    """Clopper and Pearson's, one-sided."""
    low, high = wrong / answers, 1.0
    for _ in range(30):
        middle = (low + high) / 2
        low, high = (low, middle) if _rules_out(middle, wrong, answers) else (middle, high)
    return high


def adapted(threshold: float, confidence: float, correct: bool, target: float) -> float:
    """After one more label. The steps up and down cancel only when confident-wrong equals the target.

    This is the update of adaptive conformal inference (Gibbs and Candes, 2021).
    """
    return threshold + ADAPT_STEP * ((confidence >= threshold and not correct) - target)


def drift(table: CalibrationTable, confidence: Sequence[float]) -> float:
    """The Kolmogorov-Smirnov distance: the largest gap, at any threshold, in the share of answers that pass."""
    return float(
        abs(np.array(counts_at_or_above(confidence)) / len(confidence) - np.array(table.passed) / size(table)).max()
    )


def _rules_out(rate: float, wrong: int, answers: int) -> bool:
    """Whether so few errors would be seen with a chance of at most RISK, were `rate` the true one."""
    if wrong >= rate * answers:
        return False
    ways = math.lgamma(answers + 1) - math.lgamma(wrong + 1) - math.lgamma(answers - wrong + 1)
    exactly = math.exp(ways + wrong * math.log(rate) + (answers - wrong) * math.log1p(-rate))
    fewer = np.arange(wrong, max(wrong - 50 - 10 * math.isqrt(wrong), 0), -1)  # the terms beyond these vanish
    return bool(exactly * (1 + np.cumprod(fewer * (1 - rate) / ((answers - fewer + 1) * rate)).sum()) <= RISK)


def _sum(columns: Iterable[list[int]]) -> list[int]:
    return [sum(counts) for counts in zip(*columns, strict=True)]


def _logit(probability: float) -> float:
    probability = min(max(probability, _EDGE), 1 - _EDGE)
    return math.log(probability / (1 - probability))
