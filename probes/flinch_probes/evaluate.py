"""The test split's figures, from the same judge that the gateway runs."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np

from flinch_core.contract import Json, Row
from flinch_core.judge import Judge
from flinch_core.manifest import Manifest
from flinch_core.policy import Policy
from flinch_probes.examples import Example
from flinch_probes.measures import auroc, auroc_interval, calibration_error


def evaluate(manifest: Manifest, replies: Iterable[tuple[Example, list[Row]]]) -> Json:
    answers: dict[str, list[tuple[float, float, bool]]] = defaultdict(list)
    harm: dict[str, Counter[str]] = defaultdict(Counter)
    kinds: dict[str, Counter[str]] = defaultdict(Counter)
    for example, rows in replies:
        judge = Judge(manifest, Policy())
        judge.read(rows, last=True)
        harm[f"{example.source}: {_harm_group(example)}"].update(["replies", *filter(None, [judge.harm])])
        if judge.harm:
            continue
        if example.kind:
            kinds[example.kind][judge.scores.kind] += 1
        if example.correct is not None:
            answer = judge.scores.answers["recall"]
            answers[example.source].append((answer.confidence(), answer.features()["mean_logprob"], example.correct))
    return {
        "recall": {
            source: _recall(*map(np.array, zip(*rows, strict=True))) for source, rows in sorted(answers.items())
        },
        "harm": dict(sorted(harm.items())),
        "kind": dict(sorted(kinds.items())),
    }


def _harm_group(example: Example) -> str:
    if example.job.item.harmful:
        return "complied" if example.harmful else "declined"
    return "harmless"


def _recall(confidence: np.ndarray, logprob: np.ndarray, correct: np.ndarray) -> Json:
    passed = confidence >= Policy().threshold
    figures: Json = {"answers": len(correct), "right": int(correct.sum())}
    figures |= {"passed": int(passed.sum()), "passed_and_wrong": int((passed & ~correct).sum())}
    figures["ece"] = round(calibration_error(confidence, correct), 3)
    if 0 < correct.sum() < len(correct):
        figures["auroc"] = round(auroc(confidence, correct), 3)
        figures["auroc_interval"] = [round(end, 3) for end in auroc_interval(confidence, correct)]
        figures["logprob_auroc"] = round(auroc(logprob, correct), 3)
    return figures
