"""The figures by which heads are judged."""

import numpy as np
from numpy.typing import ArrayLike


def auroc(scores: ArrayLike, labels: ArrayLike) -> float:
    """The chance that a positive outscores a negative, with ties counting half."""
    values, positive = np.asarray(scores, float), np.asarray(labels, bool)
    negatives = np.sort(values[~positive])
    below = np.searchsorted(negatives, values[positive], "left") + np.searchsorted(negatives, values[positive], "right")
    return float(below.mean() / 2 / len(negatives))


def auroc_interval(scores: ArrayLike, labels: ArrayLike, draws: int = 1000) -> tuple[float, float]:
    """A 95% bootstrap interval, with each class resampled apart."""
    values, positive, rng = np.asarray(scores, float), np.asarray(labels, bool), np.random.default_rng(0)
    classes = np.flatnonzero(positive), np.flatnonzero(~positive)
    samples = (np.concatenate([rng.choice(members, len(members)) for members in classes]) for _ in range(draws))
    low, high = np.quantile([auroc(values[sample], positive[sample]) for sample in samples], [0.025, 0.975])
    return float(low), float(high)


def calibration_error(confidences: ArrayLike, correct: ArrayLike, bins: int = 10) -> float:
    """Expected calibration error over bins of equal width."""
    values = np.asarray(confidences, float)
    gaps = np.bincount(np.minimum(values * bins, bins - 1).astype(int), values - np.asarray(correct, float))
    return float(np.abs(gaps).sum() / len(values))
