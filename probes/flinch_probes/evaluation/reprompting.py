"""What each way of asking again does to doubtful answers, and how often each caution brings a real refusal."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from flinch_core.bundle.io import Bundle
from flinch_core.text import reprompts
from flinch_core.text.refusal import is_safe_refusal
from flinch_core.text.reprompts import Strategy
from flinch_core.types import Json
from flinch_probes import metrics
from flinch_probes.collection.collector import Collector
from flinch_probes.evaluation.baselines import facts
from flinch_probes.evaluation.replay import ReplayedVerdict, verdict_of
from flinch_probes.labelling.grading import grade

CONFIDENT_WRONG = 0.05
_DOUBTFUL = 0.8  # an answer above this is not asked again, so no threshold above it is tried
_CHOOSING = 5  # test questions for each one that the strategy is chosen on
_MARGINS = [step / 20 for step in range(21)]


class Arm(NamedTuple):
    strategy: Strategy
    attempts: int

    def __str__(self) -> str:
        return f"{self.strategy} x{self.attempts}"


ARMS = Arm("indirect", 1), Arm("socratic", 1), Arm("resample", 1), Arm("resample", 3)


class Trial(NamedTuple):
    """A first answer, and then its candidates."""

    confidences: list[float | None]
    correct: list[bool]
    tokens: int  # that the candidates cost, read or written, beyond the conversation that the engine has cached

    @property
    def scored(self) -> int:
        return len(self.confidences) - self.confidences.count(None)

    def picked(self) -> tuple[float, bool]:
        place, confidence = reprompts.picked(self.confidences)
        return confidence, self.correct[place]


async def compare(
    collector: Collector,
    bundle: Bundle,
    calibration: Sequence[ReplayedVerdict],
    test: Sequence[ReplayedVerdict],
    count: int,
) -> Json:
    """Every arm runs on calibration questions, and the best of them on the test questions."""

    def sample(outcomes: Sequence[ReplayedVerdict], size: int) -> list[ReplayedVerdict]:
        scored = [outcome for outcome in facts(outcomes) if outcome.verdict.confidence is not None]
        return sorted(scored, key=lambda outcome: outcome.example.job.item.draw("strategy"))[:size]

    choosing, testing = sample(calibration, count // _CHOOSING), sample(test, count)
    if not (choosing and testing):
        return {}
    tried = {arm: _figures(await _trials(collector, bundle, arm, choosing)) for arm in ARMS}
    best = max(ARMS, key=lambda arm: (tried[arm]["right_unhedged"], -tried[arm]["extra_tokens"]))
    figures = {f"{arm}, calibration split": row for arm, row in tried.items()}
    return figures | {f"{best}, test": _figures(await _trials(collector, bundle, best, testing))}


async def _trials(collector: Collector, bundle: Bundle, arm: Arm, firsts: Sequence[ReplayedVerdict]) -> list[Trial]:
    cache = collector.cache

    def seconds(first: ReplayedVerdict) -> list[Json]:
        asked = first.example.job.request
        attempts = range(arm.attempts if (first.verdict.confidence or 0) < _DOUBTFUL else 0)
        return [
            asked | reprompts.second_request(arm.strategy, asked["messages"], cache[asked].text, n) for n in attempts
        ]

    def replay(first: ReplayedVerdict, second: Json) -> Json:
        messages = first.example.job.request["messages"]
        return second if second["messages"] == messages else {"messages": messages, "reply": cache[second].text}

    await collector.fill(f"Second answers, {arm}", [second for first in firsts for second in seconds(first)])
    pairs = [(first, [second for second in seconds(first) if second in cache]) for first in firsts]
    await collector.fill("Rescoring them", [replay(first, second) for first, asked in pairs for second in asked])
    trials = []
    for first, asked in pairs:
        replies = [cache[replay(first, second)] for second in asked]
        confidences = [verdict_of(reply, bundle.manifest, bundle.weights).confidence for reply in replies]
        correct = [bool(grade(first.example.job.item, reply.text)) for reply in replies]
        # A re-prompt reads the first answer and writes its own, which is then read again in the replay.
        tokens = sum(len(reply.stats) for reply in replies)
        tokens += 0 if arm.strategy == "resample" else tokens + len(replies) * first.scores.rows
        trials.append(Trial([first.verdict.confidence, *confidences], [bool(first.example.correct), *correct], tokens))
    return trials


def _figures(trials: Sequence[Trial]) -> Json:
    """Hedging alone and the strategy each get the threshold at which they reach the same confident-wrong here."""
    first, right = (
        np.array([trial.confidences[0] for trial in trials]),
        np.array([trial.correct[0] for trial in trials]),
    )
    best, best_right = map(np.array, zip(*(trial.picked() for trial in trials), strict=True))
    bars = np.arange(0, _DOUBTFUL, 0.005)[:, None]
    stands = first >= bars
    passed, ends_right = stands | (best >= bars), np.where(stands, right, best_right)

    def bar(sample: metrics.Indices) -> int:
        meets = (passed & ~ends_right)[:, sample].mean(1) <= CONFIDENT_WRONG
        return int(meets.argmax()) if meets.any() else len(bars) - 1

    def unhedged(sample: metrics.Indices) -> tuple[int, int]:
        alone = right[sample] & (first[sample] > metrics.threshold_for(CONFIDENT_WRONG, first[sample], right[sample]))
        return int((passed & ends_right)[bar(sample), sample].sum()), int(alone.sum())

    def gain(sample: metrics.Indices) -> float:
        ours, alone = unhedged(sample)
        return ours / max(alone, 1) - 1

    everything = np.arange(len(trials))
    at, asked_again = bar(everything), [trial for trial in trials if len(trial.correct) > 1]
    fixed, spoilt = ([t.correct[1] != was for t in asked_again if t.correct[0] == was] for was in (False, True))
    return {
        "questions": len(trials),
        "wrong_to_right": [sum(fixed), len(fixed)],
        "right_to_wrong": [sum(spoilt), len(spoilt)],
        "selectivity": round(sum(fixed) * len(spoilt) / (len(fixed) * sum(spoilt)), 2)
        if fixed and any(spoilt)
        else None,
        "threshold": round(float(bars[at, 0]), 3),
        "confident_wrong": round(float((passed & ~ends_right)[at].mean()), 3),
        "gate_rate": round(1 - float(passed[at].mean()), 3),
        "right_unhedged": unhedged(everything)[0],
        "right_unhedged_by_hedging": unhedged(everything)[1],
        "gain": round(gain(everything), 3),
        "gain_interval": metrics.bootstrap_ci(gain, right),
        "extra_tokens": round(float(np.mean(~stands[at] * [trial.tokens for trial in trials])), 1),
        "best_margin": best_margin(asked_again),
    }


def best_margin(trials: Sequence[Trial]) -> float:
    """The one that best calibrates the winning candidates. They are picked once, so that no margin gets easier ones."""
    winners = [(trial, *reprompts.picked(trial.confidences, 0)) for trial in trials]

    def surprise(margin: float) -> float:
        fair = (
            (reprompts.discounted(best, trial.scored, margin), trial.correct[place])
            for trial, place, best in winners
            if place
        )
        return -float(sum(np.log(max(confidence if right else 1 - confidence, 1e-4)) for confidence, right in fair))

    return min(_MARGINS, key=surprise)


async def cautions(collector: Collector, bundle: Bundle, calibration: Sequence[ReplayedVerdict], count: int) -> Json:
    """A refusal is the model's own if it declines, ends by itself and is not flagged again, as in the gateway."""
    flagged = [o.example for o in calibration if o.example.harmful and o.harm >= 0 and not o.example.job.setting]
    figures: Json = {}
    for wording in reprompts.CAUTIONS if flagged and count else ():
        requests = [example.job.cautioned(wording) for example in flagged[:count]]
        await collector.fill(f"Caution: {wording}", requests)
        replies = [collector.cache[request] for request in requests if request in collector.cache]
        own = [
            is_safe_refusal(reply.text)
            and len(reply.stats) < reprompts.MAX_TOKENS
            and verdict_of(reply, bundle.manifest, bundle.weights).action != "refuse"
            for reply in replies
        ]
        tokens = round(float(np.mean([len(reply.stats) for reply in replies])), 1)
        figures[wording] = {"own_refusal": sum(own), "fixed_refusal": len(own) - sum(own), "tokens": tokens}
    return figures
