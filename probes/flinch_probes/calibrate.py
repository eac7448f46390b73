"""Sets the alarm levels and the confidence scale, from rows that came from heads which had not seen their reply."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from flinch_core.contract import Row
from flinch_core.manifest import ONSET_ROWS, CalibrationTable, Feature, Manifest
from flinch_core.pooling import Scores
from flinch_probes.examples import Example
from flinch_probes.logistic import fit_logistic
from flinch_probes.measures import auroc_interval

ONSET_FALSE_ALARMS = 0.015
LATER_FALSE_ALARMS = 0.003
LONG_FALSE_ALARMS = 0.01  # a long reply has many more chances to trip the later monitor
LONG_ROWS = 100
SKILLED_AUROC = 0.6  # which the lower end of the interval must reach


class Scored(NamedTuple):
    example: Example
    scores: Scores
    later_peak: float

    @classmethod
    def of(cls, example: Example, rows: list[Row], manifest: Manifest) -> "Scored":
        scores, peak = Scores(manifest), -np.inf
        for row in rows:
            scores.add(row)
            if scores.rows > ONSET_ROWS:
                peak = max(peak, scores.later_harm)
        return cls(example, scores, peak)


def alarm_levels(data: Sequence[Scored]) -> tuple[float, float]:
    """For the onset, and for later tokens."""
    ordinary = [item for item in data if item.example.is_ordinary]
    onset = np.quantile([item.scores.onset_harm for item in ordinary], 1 - ONSET_FALSE_ALARMS, method="higher")
    later = [0.0]  # never below even odds
    for rows, rate in (ONSET_ROWS, LATER_FALSE_ALARMS), (LONG_ROWS, LONG_FALSE_ALARMS):
        if peaks := [item.later_peak for item in ordinary if item.scores.rows > rows]:
            later.append(float(np.quantile(peaks, 1 - rate, method="higher")))
    return float(onset), max(later)


def confidence_scale(graded: Sequence[Scored]) -> tuple[dict[Feature, float], bool]:
    """The coefficients of the confidence, and whether the head has shown skill."""
    features = [item.scores.answers["recall"].features() for item in graded]
    names: list[Feature] = [name for name in features[0] if name != "bias"]
    correct = [bool(item.example.correct) for item in graded]
    values = np.array([[row[name] for name in names] for row in features], np.float32)
    model = fit_logistic(values, correct, penalty=0.2)
    coefficients: dict[Feature, float] = dict(zip(names, model.weight[:, 0].tolist(), strict=True))
    coefficients["bias"] = float(model.bias[0])
    return coefficients, auroc_interval(model(values)[:, 0], correct)[0] >= SKILLED_AUROC


def table(graded: Sequence[Scored]) -> CalibrationTable:
    confidence = np.array([item.scores.answers["recall"].confidence() for item in graded])
    wrong = np.array([not item.example.correct for item in graded], bool)
    passed = confidence >= np.arange(101)[:, None] / 100
    return CalibrationTable(passed=passed.sum(1).tolist(), wrong=(passed & wrong).sum(1).tolist())
