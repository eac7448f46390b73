"""`flinch probe train`: collects through an engine, then fits, calibrates and saves a bundle."""

import logging
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from flinch_core.bundle.io import Bundle, require_vacant
from flinch_core.errors import FlinchError
from flinch_probes.data.prompt import Prompt
from flinch_probes.training.draft import BundleDraft
from flinch_probes.training.heads import registry
from flinch_probes.training.heads.base import Trainer
from flinch_probes.training.save import require_own_engine, save, score_canaries
from flinch_probes.workflows.collecting import DataOptions, EngineOptions, collect, require_labels, shown
from flinch_probes.workflows.report import inherited, training_report

log = logging.getLogger("flinch")


@dataclass(frozen=True)
class TrainOptions:
    engine: EngineOptions
    data: DataOptions
    out: Path
    extend: Bundle | None = None
    only: Sequence[str] = ()  # the heads to add to it, or to replace in it


async def train(options: TrainOptions) -> Bundle:
    require_vacant(options.out)
    base, items = options.extend, options.data.items()
    trainers = _trainers(options, items)
    for trainer in trainers:
        trainer.require_enough(items)
    require_labels(trainers, items, options.data.judge_url)
    earlier = inherited(base, retrained={trainer.name for trainer in trainers}) if base else None

    async with (
        options.data.judge() as judge,
        options.engine.collector(base.manifest.layer if base else None) as collector,
    ):
        if base:
            await require_own_engine(base, collector)
        examples = await collect(collector, trainers, items, judge)
        canaries = await score_canaries(collector)

    with closing(collector.cache) as cache:
        draft = BundleDraft.extending(base) if base else BundleDraft.empty(collector.hello)
        for trainer in trainers:
            log.info("Fitting the %s head.", trainer.name)
            draft = trainer.train(draft, shown(trainer, examples, *trainer.learns_from), cache)
            draft = trainer.calibrate(draft, shown(trainer, examples, "train", "calibration"), cache)
        origin = {"engine": collector.hello.engine, "judge": judge and judge.name}
        origin |= {"extends": base.hash} if base else {}
        return save(draft, canaries, origin | training_report(draft, examples, cache, earlier), options.out)


def _trainers(options: TrainOptions, items: Sequence[Prompt]) -> list[Trainer]:
    if not (base := options.extend):
        if options.only:
            raise FlinchError("--only needs --extend BUNDLE, whose other heads it keeps.")
        return registry.for_new_bundle(items)
    if not (names := options.only or registry.own_heads(items)):
        raise FlinchError("--extend needs --only HEAD, or a file of your own with a new head: --data FILE --head NAME.")
    if not options.only and (taken := set(names) & base.manifest.correctness.keys()):
        raise FlinchError(
            f"{base.folder} already has a head named {min(taken)}. To replace it, add --only {min(taken)}."
        )
    return registry.named(names, base.manifest, items)
