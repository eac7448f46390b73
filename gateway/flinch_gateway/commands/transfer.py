"""`flinch probe transfer`: both models read the same replies, one engine at a time."""

import argparse
import asyncio
from collections.abc import Sequence
from contextlib import closing

import numpy as np

from flinch_core.bundle import Bundle, require_vacant
from flinch_core.errors import FlinchError
from flinch_gateway.commands.collecting import collector_for, judge_for, read_sources, with_everyday
from flinch_gateway.commands.show import show
from flinch_probes import catalog, corpus, publish, recipe, transfer
from flinch_probes.recipe import Job


def run(options: argparse.Namespace) -> None:
    options.out = options.out or catalog.trained_bundle(options.model)
    require_vacant(options.out)
    if options.shared < recipe.MIN_PROMPTS:
        raise FlinchError(f"--shared must be at least {recipe.MIN_PROMPTS}.")
    base, items = catalog.load(options.source), with_everyday(read_sources(options), options.everyday)
    recipe.require_enough(items, whole_bundle=True)
    show(asyncio.run(_transfer(options, base, recipe.plan(items))))


async def _transfer(options: argparse.Namespace, base: Bundle, jobs: Sequence[Job]) -> Bundle:
    origin = {"transferred_from": f"{base.manifest.model} {base.hash}", "seen": catalog.read_report(base)["seen"]}
    theirs = {"model": base.manifest.model, "engine_url": options.from_engine_url, "cache": options.from_cache}
    theirs |= {"layer": None, "flags": ()}
    async with collector_for(argparse.Namespace(**vars(options) | theirs), base.manifest.layer) as source:
        await publish.require_own_engine(base, source)
        shared = await source.answered("Shared replies", transfer.shared_jobs(jobs, options.shared))
    replays = [transfer.replay(job, source.cache) for job in shared]
    async with judge_for(options) as judge, collector_for(options) as target:
        await target.fill("Their replays", replays)
        examples = await corpus.labelled(target, "Replies to calibrate on", jobs, judge)
        canaries = await publish.score_canaries(target)
    with closing(source.cache), closing(target.cache) as cache:
        pairs = (
            (source.cache[job.request].residuals.astype(np.float32), cache[replay].residuals.astype(np.float32))
            for job, replay in zip(shared, replays, strict=True)
            if replay in cache
        )
        draft = transfer.recalibrated(base, transfer.mapped(base.weights, pairs), target.hello, examples, cache)
        origin |= {"shared_prompts": len(shared), "engine": target.hello.engine, "judge": judge and judge.name}
        return publish.publish(draft, canaries, examples, cache, origin, options.out)
