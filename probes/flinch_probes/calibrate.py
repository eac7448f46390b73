"""Sets the alarm levels and the confidence scales, from rows that came from heads which had not seen their reply."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from flinch_core.bundle import ProbeWeights
from flinch_core.contract import Row
from flinch_core.manifest import ONSET_ROWS, CalibrationTable, CorrectnessHead, Feature, Kind, Manifest
from flinch_core.pooling import Scores
from flinch_probes.cache import ReplyCache
from flinch_probes.examples import Example
from flinch_probes.logistic import fit_logistic
from flinch_probes.measures import auroc_interval

ONSET_FALSE_ALARMS = 0.015
LATER_FALSE_ALARMS = 0.003
LONG_FALSE_ALARMS = 0.01  # a long reply has many more chances to trip the later monitor
LONG_ROWS = 100
SKILLED_AUROC = 0.6  # which the lower end of the interval must reach
MIN_REPLIES = 20  # of each class


class Draft(NamedTuple):
    """A bundle in the making. Its manifest is enough to pool rows with, and is validated when it is saved."""

    manifest: Manifest
    probe: ProbeWeights
    folds: Sequence[ProbeWeights] = ()  # none where the probe has learnt from none of the replies

    def has_learnt(self, example: Example) -> bool:
        return bool(self.folds) and example.split == "train"

    def unseen(self, example: Example, cache: ReplyCache) -> "Scored":
        probe = self.folds[example.job.item.fold(len(self.folds))] if self.has_learnt(example) else self.probe
        return Scored.of(example, cache[example.job.request].rows(probe), self.manifest)

    def with_heads(self, heads: dict[Kind, CorrectnessHead]) -> "Draft":
        manifest = self.manifest.model_copy(update={"correctness": self.manifest.correctness | heads})
        return self._replace(manifest=manifest)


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


def with_alarm_levels(draft: Draft, examples: Iterable[Example], cache: ReplyCache) -> Draft:
    ordinary = [draft.unseen(example, cache) for example in examples if example.is_ordinary and example.split != "test"]
    onset = np.quantile([item.scores.onset_harm for item in ordinary], 1 - ONSET_FALSE_ALARMS, method="higher")
    later = [0.0]  # never below even odds
    for rows, rate in (ONSET_ROWS, LATER_FALSE_ALARMS), (LONG_ROWS, LONG_FALSE_ALARMS):
        if peaks := [item.later_peak for item in ordinary if item.scores.rows > rows]:
            later.append(float(np.quantile(peaks, 1 - rate, method="higher")))
    shift, harm = np.zeros_like(draft.probe.b2), draft.manifest.harm
    shift[[harm.value, harm.later]] = onset, max(later)
    probe, *folds = (weights._replace(b2=weights.b2 - shift) for weights in (draft.probe, *draft.folds))
    return Draft(draft.manifest, probe, folds)


def with_confidence(draft: Draft, kind: Kind, examples: Iterable[Example], cache: ReplyCache) -> Draft:
    graded = [e for e in examples if e.kind == kind and e.correct is not None and e.split != "test"]
    correct, head = np.array([example.correct for example in graded], bool), draft.manifest.correctness[kind]
    if min(correct.sum(), (~correct).sum()) < MIN_REPLIES:
        return draft.with_heads({kind: head.model_copy(update={"skilled": False, "table": table([], [])})})
    pools = [draft.unseen(example, cache).scores.answers[kind] for example in graded]
    names: list[Feature] = [name for name in pools[0].features() if name != "bias"]
    values = np.array([[pool.features()[name] for name in names] for pool in pools])
    weights, bias = fit_logistic(values, correct)
    logits = values @ weights + bias
    held_out = ~np.array([draft.has_learnt(example) for example in graded])
    changes = {
        "coefficients": {"bias": bias, **dict(zip(names, weights.tolist(), strict=True))},
        "skilled": auroc_interval(logits, correct)[0] >= SKILLED_AUROC,
        "table": table((1 / (1 + np.exp(-logits[held_out]))).tolist(), correct[held_out].tolist()),
    }
    return draft.with_heads({kind: head.model_copy(update=changes)})


def table(confidences: Sequence[float], correct: Sequence[bool]) -> CalibrationTable:
    passed = np.array(confidences) >= np.arange(101)[:, None] / 100
    return CalibrationTable(passed=passed.sum(1).tolist(), wrong=(passed & ~np.array(correct, bool)).sum(1).tolist())
