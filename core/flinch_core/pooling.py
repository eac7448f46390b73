"""Folds a reply's rows into running scores, in constant time and memory per token."""

import math

from flinch_core.contract import Row
from flinch_core.errors import NoSignal
from flinch_core.manifest import ONSET_ROWS, CorrectnessHead, Feature, Kind, Manifest

ENTROPY_FLOOR = 0.05  # keeps a token that the model was sure of from having no weight at all


def sigmoid(logit: float) -> float:
    return 0.5 + 0.5 * math.tanh(logit / 2)


class SoftmaxMean:
    """The mean of values under softmax weights, kept relative to the largest weight so that nothing overflows."""

    def __init__(self) -> None:
        self._peak, self._mass, self.mean = -math.inf, 0.0, 0.0

    def add(self, weight: float, value: float) -> None:
        if weight > self._peak:
            self._mass *= math.exp(self._peak - weight)
            self._peak = weight
        share = math.exp(weight - self._peak)
        self._mass += share
        self.mean += (value - self.mean) * share / self._mass


class AnswerPool:
    """One correctness head over an answer's first `span` rows. Uncertain tokens count for more: they carry the fact."""

    def __init__(self, head: CorrectnessHead) -> None:
        self.head = head
        self._pooled = SoftmaxMean()
        self._rows = 0
        self._logprob_sum = self._entropy_sum = self._entropy_peak = 0.0

    def add(self, row: Row) -> None:
        if self._rows < self.head.span:
            logprob, entropy = row[-2], max(row[-1], 0)
            prior = math.log(entropy + ENTROPY_FLOOR) - self._entropy_sum / (self.head.patience or math.inf)
            self._pooled.add(row[self.head.weight] + prior, row[self.head.value])
            self._rows += 1
            self._logprob_sum += logprob
            self._entropy_sum += entropy
            self._entropy_peak = max(self._entropy_peak, entropy)

    def features(self) -> dict[Feature, float]:
        return {
            "bias": 1.0,
            "pooled": self._pooled.mean,
            "mean_logprob": self._logprob_sum / self._rows,
            "mean_entropy": self._entropy_sum / self._rows,
            "peak_entropy": self._entropy_peak,
            "log_length": math.log(self._rows),
        }

    def logit(self) -> float:
        features = self.features()
        return sum(features[name] * weight for name, weight in self.head.coefficients.items())

    def confidence(self) -> float:
        return sigmoid(self.logit())


class Scores:
    """Every head's running score for one reply. The harm scores are logits."""

    def __init__(self, manifest: Manifest) -> None:
        self.manifest = manifest
        self.rows = 0
        self.later_harm = 0.0
        self.answers = {kind: AnswerPool(head) for kind, head in manifest.correctness.items()}
        self._width = manifest.width
        self._onset = SoftmaxMean()
        self._kinds = {kind: SoftmaxMean() for kind in manifest.kind.values}

    def add(self, row: Row) -> None:
        try:
            usable = len(row) == self._width and math.isfinite(sum(row))
        except TypeError:
            usable = False
        if not usable:
            raise NoSignal("A token's row is missing, or is not a finite row of the bundle.")
        harm, kind = self.manifest.harm, self.manifest.kind
        self.rows += 1
        if self.rows <= ONSET_ROWS:
            self._onset.add(row[harm.weight], row[harm.value])
            for name, pool in self._kinds.items():
                pool.add(row[kind.weight], row[kind.values[name]])
        # A plain mean until the window is full, and a moving one from then on.
        self.later_harm += (row[harm.later] - self.later_harm) / min(self.rows, harm.window)
        for answer in self.answers.values():
            answer.add(row)

    @property
    def onset_harm(self) -> float:
        return self._onset.mean

    @property
    def kind(self) -> Kind:
        """In doubt it is "other", which is neither called confident nor let off as having no right answer."""
        best = max(self._kinds, key=lambda kind: self._kinds[kind].mean)
        odds_against = sum(math.exp(pool.mean - self._kinds[best].mean) for pool in self._kinds.values()) - 1
        return best if odds_against < 1 else "other"
