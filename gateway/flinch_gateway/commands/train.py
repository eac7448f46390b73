"""`flinch probe train`: collects through an engine, then fits, calibrates and saves a bundle."""

import argparse
import asyncio
import logging
from collections.abc import Sequence
from contextlib import closing

from flinch_core.bundle import Bundle, require_vacant
from flinch_core.errors import FlinchError
from flinch_gateway.commands.collecting import collector_for, judge_for, read_sources, with_everyday
from flinch_gateway.commands.show import show
from flinch_probes import catalog, corpus, publish, recipe
from flinch_probes.items import Item

log = logging.getLogger("flinch")


def run(options: argparse.Namespace) -> None:
    options.out = options.out or catalog.trained_bundle(options.model)
    require_vacant(options.out)
    base = Bundle.load(options.extend) if options.extend else None
    items = with_everyday(read_sources(options), options.everyday)
    if base:
        _require_new_heads(base, items)
    recipe.require_enough(items, whole_bundle=not base)
    show(asyncio.run(_train(options, items, base)))


def _require_new_heads(base: Bundle, items: Sequence[Item]) -> None:
    if not (names := {item.own_head for item in items if item.own_head}):
        raise FlinchError("--extend needs a file of your own with a name for its head: --data FILE --head NAME.")
    if taken := names & base.manifest.kind.values.keys():
        raise FlinchError(f"{base.folder} already has a head named {min(taken)}. Extend the bundle that it came from.")


async def _train(options: argparse.Namespace, items: Sequence[Item], base: Bundle | None) -> Bundle:
    origin = {"extends": base.hash, "seen": catalog.read_report(base)["seen"]} if base else {}
    async with judge_for(options) as judge, collector_for(options, base.manifest.layer if base else None) as collector:
        if base:
            await publish.require_own_engine(base, collector)
        examples = await corpus.labelled(collector, "Replies", recipe.plan(items), judge)
        examples = examples if base else await corpus.with_turns(collector, examples)
        canaries = await publish.score_canaries(collector)
    log.info("Fitting the heads.")
    from flinch_probes import train  # torch takes seconds to load, so a fault in the data is reported first

    with closing(collector.cache) as cache:
        draft = train.extend(base, examples, cache) if base else train.train(collector.hello, examples, cache)
        origin |= {"engine": collector.hello.engine, "judge": judge and judge.name}
        return publish.publish(draft, canaries, examples, cache, origin, options.out)
