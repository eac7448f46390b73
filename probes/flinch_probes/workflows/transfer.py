"""`flinch probe transfer`: both models read the same replies, one engine at a time."""

import logging
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from flinch_core.bundle.io import Bundle, require_vacant
from flinch_core.errors import FlinchError
from flinch_core.heads.base import Head
from flinch_core.types import Json
from flinch_probes.collection import planning
from flinch_probes.labelling import corpus
from flinch_probes.training.draft import BundleDraft
from flinch_probes.training.heads import registry
from flinch_probes.training.heads.base import Trainer
from flinch_probes.training.save import require_own_engine, save, score_canaries
from flinch_probes.training.transfer import mapped, replay, shared_jobs
from flinch_probes.workflows.collecting import DataOptions, EngineOptions, planned, shown
from flinch_probes.workflows.report import inherited, training_report

log = logging.getLogger("flinch")


@dataclass(frozen=True)
class TransferOptions:
    engine: EngineOptions
    data: DataOptions
    out: Path
    source: Bundle
    source_engine: EngineOptions
    shared: int  # the replies that both models read


async def transfer(options: TransferOptions) -> Bundle:
    require_vacant(options.out)
    if options.shared < planning.MIN_PROMPTS:
        raise FlinchError(f"--shared must be at least {planning.MIN_PROMPTS}.")
    base, items = options.source, options.data.items()
    heads, trainers = zip(*_transferable(base), strict=True)
    for trainer in trainers:
        trainer.require_enough(items)
    jobs = planned(trainers, items)
    earlier: Json = inherited(base, retrained=()) | {"test": {}}

    async with options.source_engine.collector(base.manifest.layer) as source:
        await require_own_engine(base, source)
        shared = await source.answered("Shared replies", shared_jobs(jobs, options.shared))
    replays = [replay(job, source.cache) for job in shared]
    async with options.data.judge() as judge, options.engine.collector() as target:
        await target.fill("Their replays", replays)
        examples = await corpus.labelled(target, "Replies to calibrate on", jobs, judge)
        canaries = await score_canaries(target)

    with closing(source.cache), closing(target.cache) as cache:
        pairs = (
            (source.cache[job.request].residuals.astype(np.float32), cache[request].residuals.astype(np.float32))
            for job, request in zip(shared, replays, strict=True)
            if request in cache
        )
        hello = target.hello
        changes = {"model": hello.model, "fingerprint": hello.fingerprint, "layer": hello.layer, "heads": list(heads)}
        draft = BundleDraft(base.manifest.model_copy(update=changes), mapped(base.weights, pairs))
        for trainer in trainers:
            draft = trainer.calibrate(draft, shown(trainer, examples, "train", "calibration"), cache)
        origin = {"transferred_from": f"{base.manifest.model} {base.hash}", "shared_prompts": len(shared)}
        origin |= {"engine": hello.engine, "judge": judge and judge.name}
        return save(draft, canaries, origin | training_report(draft, examples, cache, earlier), options.out)


def _transferable(bundle: Bundle) -> list[tuple[Head, Trainer]]:
    found = []
    for head in bundle.manifest.heads:
        if trainer := registry.of(head):
            found.append((head, trainer))
        else:
            log.warning("The %s head is left out, as this Flinch cannot calibrate it.", head.name)
    return found
