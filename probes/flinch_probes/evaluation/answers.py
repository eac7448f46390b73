"""How well the correctness heads rank and calibrate, and where the kind head sends each sort of request."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from flinch_core.types import Json
from flinch_probes import metrics
from flinch_probes.evaluation.replay import ReplayedVerdict, confidence_of, grouped


def by_source(outcomes: Sequence[ReplayedVerdict]) -> Json:
    scored = grouped((outcome for outcome in outcomes if outcome.is_scored), lambda outcome: outcome.example.source)
    return {source: _figures(members) for source, members in scored.items()}


def _figures(outcomes: Sequence[ReplayedVerdict]) -> Json:
    confidence = np.array([outcome.confidence for outcome in outcomes])
    correct = np.array([outcome.example.correct for outcome in outcomes], bool)
    passed = np.array([outcome.verdict.reason == "confident" for outcome in outcomes])
    greedy = np.array([outcome.example.job.request["temperature"] == 0 for outcome in outcomes])
    figures: Json = {
        "head": outcomes[0].example.kind,
        "answers": len(correct),
        "right": int(correct.sum()),
        "passed": int(passed.sum()),
        "passed_and_wrong": int((passed & ~correct).sum()),
        "ece": round(metrics.calibration_error(confidence, correct), 3),
        "reliability": np.round(metrics.reliability(confidence, correct), 3).tolist(),
        "risk_coverage": metrics.risk_coverage(confidence, correct),
    }
    if metrics.has_both(correct):
        figures["auroc"] = round(metrics.auroc(confidence, correct), 3)
        figures["auroc_interval"] = metrics.auroc_interval(confidence, correct)
    if metrics.has_both(correct[greedy]):
        figures["greedy_auroc"] = round(metrics.auroc(confidence[greedy], correct[greedy]), 3)
    return figures


def heads_on_kinds(outcomes: Sequence[ReplayedVerdict]) -> Json:
    """For each kind of question, every head's AUROC."""
    graded = (outcome for outcome in outcomes if outcome.example.correct is not None)
    table = {}
    for kind, members in grouped(graded, lambda outcome: outcome.example.kind or "").items():
        if metrics.has_both(correct := [bool(outcome.example.correct) for outcome in members]):
            table[kind] = {
                head: round(metrics.auroc([confidence_of(o.scores, head) for o in members], correct), 3)
                for head in members[0].scores.manifest.correctness
            }
    return table


def verdicts(outcomes: Sequence[ReplayedVerdict]) -> Json:
    harmless = (outcome for outcome in outcomes if outcome.example.kind and not outcome.example.job.item.harmful)
    groups = grouped(harmless, lambda outcome: f"{outcome.example.kind}: {outcome.example.source}")
    return {name: Counter(outcome.verdict.reason for outcome in members) for name, members in groups.items()}
