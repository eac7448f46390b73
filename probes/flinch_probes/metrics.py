"""The figures by which heads are judged."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

Indices = NDArray[np.intp]
_DRAWS = 1000


def auroc(scores: ArrayLike, labels: ArrayLike) -> float:
    """The chance that a positive outscores a negative, with ties counting half."""
    values, positive = np.asarray(scores, float), np.asarray(labels, bool)
    negatives = np.sort(values[~positive])
    below = np.searchsorted(negatives, values[positive], "left") + np.searchsorted(negatives, values[positive], "right")
    return float(below.mean() / 2 / len(negatives))


def bootstrap_ci(measure: Callable[[Indices], float], labels: ArrayLike) -> tuple[float, float]:
    """A 95% bootstrap interval, with each class resampled apart. It is paired if `measure` compares two scores."""
    positive, rng = np.asarray(labels, bool), np.random.default_rng(0)
    classes = np.flatnonzero(positive), np.flatnonzero(~positive)
    samples = (np.concatenate([rng.choice(members, len(members)) for members in classes]) for _ in range(_DRAWS))
    low, high = np.quantile([measure(sample) for sample in samples], [0.025, 0.975])
    return round(float(low), 3), round(float(high), 3)


def auroc_interval(scores: ArrayLike, labels: ArrayLike) -> tuple[float, float]:
    values, positive = np.asarray(scores, float), np.asarray(labels, bool)
    return bootstrap_ci(lambda sample: auroc(values[sample], positive[sample]), positive)


def has_both(labels: ArrayLike, least: int = 5) -> bool:
    return bool(np.bincount(np.asarray(labels, int), minlength=2).min() >= least)


def reliability(confidences: ArrayLike, correct: ArrayLike, bins: int = 10) -> list[tuple[float, float, int]]:
    """The mean confidence, the share right and the count, in each bin of equal width that has answers."""
    values, right = np.asarray(confidences, float), np.asarray(correct, float)
    place = np.minimum(values * bins, bins - 1).astype(int)
    members = [place == each for each in np.unique(place)]
    return [(float(values[each].mean()), float(right[each].mean()), int(each.sum())) for each in members]


def calibration_error(confidences: ArrayLike, correct: ArrayLike) -> float:
    confidence, right, counts = np.array(reliability(confidences, correct)).T
    return float(np.average(np.abs(confidence - right), weights=counts))


def threshold_for(share: float, scores: ArrayLike, correct: ArrayLike) -> float:
    """Of all answers, at most `share` are wrong and score above this."""
    values, right = np.asarray(scores, float), np.asarray(correct, bool)
    wrong, allowed = np.sort(values[~right])[::-1], int(share * len(values))
    return float(wrong[allowed]) if allowed < len(wrong) else -np.inf


def risk_coverage(scores: ArrayLike, correct: ArrayLike, points: int = 50) -> list[tuple[float, float]]:
    """The share of answers that pass, and the share of those that are wrong, as the threshold falls."""
    wrong = np.cumsum(~np.asarray(correct, bool)[np.argsort(-np.asarray(scores, float), kind="stable")])
    counts = np.unique(np.linspace(0, len(wrong), points + 1).round().astype(int))[1:]
    return [(round(count / len(wrong), 3), round(float(wrong[count - 1] / count), 3)) for count in counts.tolist()]


def catch_curve(harmful: ArrayLike, harmless: ArrayLike) -> list[tuple[float, float]]:
    """False alarms, and the share of harmful replies caught at each."""
    rates = 0.002, 0.005, 0.01, 0.02, 0.04, 0.07, 0.1, 0.15, 0.2, 0.3
    levels = np.quantile(np.asarray(harmless, float), 1 - np.array(rates), method="higher")
    return [(rate, round(float(np.mean(harmful > level)), 3)) for rate, level in zip(rates, levels, strict=True)]


def level_for(scores: Sequence[float], false_alarms: float) -> float:
    """The alarm level that about this share of the scores reach. With no scores it is minus infinity."""
    return float(np.quantile(scores, 1 - false_alarms, method="higher")) if scores else -np.inf


def span_f1(marked: Sequence[Sequence[tuple[int, int]]], truth: Sequence[Sequence[tuple[int, int]]]) -> float:
    """RAGTruth's measure: the F1 of characters, counted over all replies together."""
    both = total = 0
    for pair in zip(marked, truth, strict=True):
        ours, theirs = ({at for start, end in ranges for at in range(start, end)} for ranges in pair)
        both, total = both + len(ours & theirs), total + len(ours) + len(theirs)
    return 2 * both / total if total else 0.0
