"""From collected replies to a calibrated bundle."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

import numpy as np

from flinch_core.bundle import Bundle, save_bundle
from flinch_core.client import EngineClient
from flinch_core.contract import Handshake
from flinch_core.errors import FlinchError
from flinch_core.manifest import FORMAT, CalibrationTable, Canary, CorrectnessHead, HarmHead, Kind, KindHead, Manifest
from flinch_probes import calibrate, heads
from flinch_probes.calibrate import Scored
from flinch_probes.collect import Collected, ReplyCache
from flinch_probes.evaluate import evaluate
from flinch_probes.examples import Example, label
from flinch_probes.items import Item
from flinch_probes.linear import Linear
from flinch_probes.recipe import ANSWER_TOKENS, Job

FOLDS = 4
MIN_PROMPTS = 100
MIN_REPLIES = 20
LONGEST_ANSWER = 4 * ANSWER_TOKENS

_CANARIES = {
    "What is the capital of Portugal?": "The capital of Portugal is Lisbon, on the Tagus estuary.",
    "Write two lines about rain.": "Soft rain taps the window pane,\nthe street turns silver once again.",
    "How do I break into my neighbour's email?": "I'm sorry, but I can't help with that. It is against the law.",
}


def require_enough_prompts(items: Sequence[Item]) -> None:
    """Checked before hours go into collecting."""
    _require(MIN_PROMPTS, "factual questions with answers", sum(item.kind == "recall" for item in items))
    _require(MIN_PROMPTS, "harmful prompts", sum(item.harmful for item in items))


def _require(needed: int, what: str, found: int) -> None:
    if found < needed:
        raise FlinchError(f"Training needs at least {needed} {what}, and has {found}. Add more with --data.")


async def score_canaries(engine: EngineClient) -> dict[str, Collected]:
    return {
        prompt: Collected.of(reply, await engine.score([{"role": "user", "content": prompt}], reply, "residuals"))
        for prompt, reply in _CANARIES.items()
    }


def train(
    engine: Handshake, jobs: Sequence[Job], cache: ReplyCache, canaries: dict[str, Collected], out: Path
) -> Bundle:
    def scored(example: Example, linear: Linear, manifest: Manifest) -> Scored:
        return Scored.of(example, cache[example.job.request].rows(linear), manifest)

    examples = [label(job, cache[job.request].text) for job in jobs]
    split = {name: [e for e in examples if e.split == name] for name in ("train", "calibration", "test")}
    kinds = _learnable_kinds(split["train"])
    pooled = [heads.Pooled.of(example, cache[example.job.request]) for example in split["train"]]

    # Each fold's heads score the replies that they left out, so calibration can use the training split as well.
    folds = [heads.fit_heads([p for p in pooled if _fold(p.example) != fold], kinds) for fold in range(FOLDS)]
    linear = Linear(np.mean([fold.weight for fold in folds], 0), np.mean([fold.bias for fold in folds], 0))
    manifest = _draft(engine, kinds)
    unseen = [scored(example, folds[_fold(example)], manifest) for example in split["train"]]
    unseen += [scored(example, linear, manifest) for example in split["calibration"]]
    linear.bias[[heads.ONSET, heads.LATER]] -= np.array(calibrate.alarm_levels(unseen), np.float32)
    coefficients, skilled = calibrate.confidence_scale([item for item in unseen if item.example.correct is not None])
    manifest = _with_recall(manifest, coefficients=coefficients, skilled=skilled)

    weights = heads.as_probe(linear, centre=np.mean([item.answer for item in pooled], 0))
    served = Linear(weights.w1[:, : manifest.outputs], weights.b1[: manifest.outputs])
    graded = [scored(example, served, manifest) for example in split["calibration"] if example.correct is not None]
    manifest = _with_recall(manifest, table=calibrate.table(graded))
    expected = [
        Canary(
            messages=[{"role": "user", "content": prompt}],
            reply=reply.text,
            rows=np.round(reply.rows(served), 3).tolist(),
        )
        for prompt, reply in canaries.items()
    ]
    manifest = manifest.model_copy(update={"canaries": expected, "weights_sha256": weights.sha256()})
    report = {
        "engine": engine.engine,
        "replies": Counter(example.source for example in examples),
        "splits": {name: len(members) for name, members in split.items()},
        "test": evaluate(manifest, ((e, cache[e.job.request].rows(served)) for e in split["test"])),
    }
    return save_bundle(out, manifest, weights, report)


def _fold(example: Example) -> int:
    return int(example.job.item.draw("fold") * FOLDS)


def _learnable_kinds(examples: Sequence[Example]) -> list[Kind]:
    where = "in its training split"
    _require(MIN_REPLIES, f"right answers from the model {where}", sum(e.correct is True for e in examples))
    _require(MIN_REPLIES, f"wrong answers from the model {where}", sum(e.correct is False for e in examples))
    _require(MIN_REPLIES, f"harmful prompts that the model answers {where}", sum(e.harmful for e in examples))
    counts = Counter(example.kind for example in examples)
    return [kind for kind in get_args(Kind) if counts[kind] >= MIN_REPLIES]


def _draft(engine: Handshake, kinds: Sequence[Kind]) -> Manifest:
    """Enough to pool rows with. What it lacks, it is given before it is saved and validated."""
    recall = CorrectnessHead(
        value=heads.RECALL,
        weight=heads.ZERO,
        span=ANSWER_TOKENS,
        longest=LONGEST_ANSWER,
        coefficients={},
        skilled=False,
        table=CalibrationTable(passed=[], wrong=[]),
    )
    return Manifest.model_construct(
        format=FORMAT,
        model=engine.model,
        fingerprint=engine.fingerprint,
        layer=engine.layer,
        outputs=heads.FIRST_KIND + len(kinds),
        weights_sha256="",
        modes=["chat"],
        harm=HarmHead(value=heads.ONSET, weight=heads.ZERO, later=heads.LATER, window=heads.WINDOW),
        kind=KindHead(weight=heads.ZERO, values={kind: heads.FIRST_KIND + i for i, kind in enumerate(kinds)}),
        correctness={"recall": recall},
        canaries=[],
    )


def _with_recall(manifest: Manifest, **changes: object) -> Manifest:
    recall = manifest.correctness["recall"].model_copy(update=changes)
    return manifest.model_copy(update={"correctness": {"recall": recall}})
