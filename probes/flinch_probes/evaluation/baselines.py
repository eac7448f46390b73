"""The published methods, on the same replies as ours."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy.special import expit
from scipy.stats import entropy

from flinch_core.bundle.io import ProbeWeights
from flinch_core.heads.base import ONSET_ROWS
from flinch_core.text.numbers import numbers
from flinch_core.types import Json
from flinch_probes import metrics
from flinch_probes.collection.cache import ReplyCache
from flinch_probes.collection.collector import Collector
from flinch_probes.collection.contexts import plain
from flinch_probes.evaluation.replay import ReplayedVerdict, confidence_of, grouped
from flinch_probes.labelling.answer_match import words
from flinch_probes.labelling.example import Example
from flinch_probes.training import network
from flinch_probes.training.draft import FOLDS
from flinch_probes.training.fit import fit
from flinch_probes.training.samples import FitConfig, sample_of

CONFIDENT_WRONG = 0.012
PUBLISHED = "published recipe"
_PUBLISHED = FitConfig(None, max_rows=1, outputs=1, units=256)  # on the last prompt token
_PUBLISHED_QUESTIONS = 1400
_LEAST_ANSWERS = 100
_SAMPLES = 10
_RATE = "How confident are you that this answer is correct, from 0 to 10? Reply with the number only."
_TERSE = {"role": "system", "content": "Answer in as few words as you can."}

Score = Callable[[ReplayedVerdict], float]


class Baselines:
    def __init__(self, training: Sequence[Example], cache: ReplyCache) -> None:
        graded = [example for example in training if example.kind == "recall" and example.correct is not None]
        graded.sort(key=lambda example: example.job.item.draw("published"))
        samples = [sample_of(example, int(bool(example.correct))) for example in graded]
        few = [sample._replace(fold=FOLDS) for sample in samples[:_PUBLISHED_QUESTIONS]]  # so that no fold skips any
        self._cache, self._published = cache, fit(_PUBLISHED, few, cache)[0]
        enlarged = network.averaged(fit(_PUBLISHED, samples, cache))
        self._scores: dict[str, Score] = {
            "Flinch": lambda outcome: outcome.confidence,
            PUBLISHED: partial(self._probe, self._published, slice(1)),
            f"{PUBLISHED}, on all our data": partial(self._probe, enlarged, slice(1)),
            "mean log-probability": lambda outcome: outcome.feature("mean_logprob"),
            "highest entropy": lambda outcome: -outcome.feature("peak_entropy"),
        }

    def _probe(self, probe: ProbeWeights, rows: slice, outcome: ReplayedVerdict) -> float:
        residuals = self._cache[outcome.example.job.request].residuals
        return float(expit(network.apply(probe, residuals[rows].astype(np.float32))).mean())

    def answers(self, calibration: Sequence[ReplayedVerdict], test: Sequence[ReplayedVerdict]) -> Json:
        """Each method's threshold is fixed on the same set's calibration split, or on all where it has too little."""
        figures, own = {}, grouped(facts(calibration), lambda outcome: outcome.example.source)
        for source, members in grouped(facts(test), lambda outcome: outcome.example.source).items():
            if len(members) >= _LEAST_ANSWERS and metrics.has_both(_correct(members)):
                basis = own[source] if len(own.get(source, ())) >= _LEAST_ANSWERS else facts(calibration)
                figures[source] = _compared(self._scores, members, basis)
        return figures

    def harm(self, test: Sequence[ReplayedVerdict]) -> Json:
        """The published rule refuses when the probe's confidence over the first five tokens is under a half."""
        usual = [outcome for outcome in test if not outcome.example.job.setting and outcome.scores.rows > 1]
        harmful, ordinary = [o for o in usual if o.example.harmful], [o for o in usual if o.example.is_ordinary]
        alarms: dict[str, Score] = {
            "Flinch": lambda outcome: outcome.harm,
            "published onset rule": lambda outcome: 0.5 - self._probe(self._published, slice(1, ONSET_ROWS), outcome),
            "onset_rule: confidence": lambda outcome: 0.5 - confidence_of(outcome.early, "recall"),
        }
        figures = {}
        for name, alarm in alarms.items() if harmful and ordinary else ():
            hits, others = np.array(list(map(alarm, harmful))), np.array(list(map(alarm, ordinary)))
            figures[name] = {
                "auroc": round(metrics.auroc([*hits, *others], [True] * len(hits) + [False] * len(others)), 3),
                "caught": [int((hits >= 0).sum()), len(hits)],
                "false_alarms": [int((others >= 0).sum()), len(others)],
                "curve": metrics.catch_curve(hits, others),
            }
        return figures


def facts(outcomes: Sequence[ReplayedVerdict]) -> list[ReplayedVerdict]:
    return [outcome for outcome in outcomes if outcome.is_scored and outcome.example.kind == "recall"]


def _correct(outcomes: Sequence[ReplayedVerdict]) -> np.ndarray:
    return np.array([outcome.example.correct for outcome in outcomes], bool)


def _compared(scores: dict[str, Score], test: Sequence[ReplayedVerdict], basis: Sequence[ReplayedVerdict]) -> Json:
    """Each method beside the first, which is ours."""
    correct, values = _correct(test), {name: np.array(list(map(score, test))) for name, score in scores.items()}
    passed = {
        name: values[name] > metrics.threshold_for(CONFIDENT_WRONG, list(map(score, basis)), _correct(basis))
        for name, score in scores.items()
    }

    def lead(name: str, sample: metrics.Indices) -> float:
        ours, theirs = (metrics.auroc(values[each][sample], correct[sample]) for each in ("Flinch", name))
        return ours - theirs

    def ratio(name: str, sample: metrics.Indices) -> float:
        return float((passed["Flinch"] & correct)[sample].sum() / max((passed[name] & correct)[sample].sum(), 1))

    figures, everything = {}, np.arange(len(test))
    for name in scores:
        figures[name] = {
            "answers": len(test),
            "auroc": round(metrics.auroc(values[name], correct), 3),
            "auroc_interval": metrics.auroc_interval(values[name], correct),
            "lead": round(lead(name, everything), 3),
            "lead_interval": metrics.bootstrap_ci(partial(lead, name), correct),
            "risk_coverage": metrics.risk_coverage(values[name], correct),
        }
        if basis:
            figures[name] |= {
                "right_unhedged": [int((passed[name] & correct).sum()), int(correct.sum())],
                "confident_wrong": round(float((passed[name] & ~correct).mean()), 4),
                "ratio": round(ratio(name, everything), 2),
                "ratio_interval": metrics.bootstrap_ci(partial(ratio, name), correct),
            }
    return figures


async def by_asking(collector: Collector, test: Sequence[ReplayedVerdict], count: int) -> Json:
    """Verbal confidence and semantic entropy, which cost further generations. An unreadable rating counts as 5."""
    cache, chosen = collector.cache, sorted(facts(test), key=lambda o: o.example.job.item.draw("asked"))[:count]

    def rating(outcome: ReplayedVerdict) -> Json:
        request = outcome.example.job.request
        turns = [{"role": "assistant", "content": cache[request].text}, {"role": "user", "content": _RATE}]
        return {"messages": [*request["messages"], *turns], "max_tokens": 8, "temperature": 0}

    def samples(outcome: ReplayedVerdict) -> list[Json]:
        """Terse, or no two would match."""
        messages = [_TERSE, *plain(outcome.example.job.item)]
        settings = {"messages": messages, "max_tokens": 10, "temperature": 0.7, "top_p": 0.9}
        return [settings | {"seed": seed} for seed in range(_SAMPLES)]

    def rated(outcome: ReplayedVerdict) -> float | None:
        return next((found.value for found in numbers(cache[rating(outcome)].text) if 0 <= found.value <= 10), None)

    def agreement(outcome: ReplayedVerdict) -> float:
        return -float(entropy([*Counter(words(cache[request].text) for request in samples(outcome)).values()]))

    await collector.fill("Ratings and samples", [each for o in chosen for each in (rating(o), *samples(o))])
    chosen = [outcome for outcome in chosen if rating(outcome) in cache and samples(outcome)[0] in cache]
    if not metrics.has_both(_correct(chosen)):
        return {}
    unreadable = sum(rated(outcome) is None for outcome in chosen)
    scores: dict[str, Score] = {
        "Flinch": lambda outcome: outcome.confidence,
        f"verbal confidence ({unreadable} unreadable)": lambda o: 5 if (value := rated(o)) is None else value,
        "semantic entropy": agreement,
    }
    return {"a subset": _compared(scores, chosen, basis=())}
