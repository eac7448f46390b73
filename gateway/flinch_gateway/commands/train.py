"""`flinch probe train`: collects through an engine, then fits, calibrates and saves a bundle."""

import argparse
import asyncio
import logging
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from flinch_core.bundle import require_vacant
from flinch_core.client import EngineClient, EngineDown
from flinch_core.errors import FlinchError
from flinch_gateway import launch
from flinch_gateway.commands.show import show
from flinch_probes import catalog
from flinch_probes.collect import ReplyCache, collect, require_same_model
from flinch_probes.datasets import distinct, read_items
from flinch_probes.everyday import everyday_items
from flinch_probes.items import Item
from flinch_probes.recipe import Job, plan

log = logging.getLogger("flinch")


def run(options: argparse.Namespace) -> None:
    if options.engine_url and (options.layer is not None or options.flags):
        raise FlinchError("--layer and engine flags belong to the engine. Give them to `flinch engine`.")
    options.out = options.out or catalog.trained_bundle(options.model)
    require_vacant(options.out)
    asyncio.run(_train(options, plan(distinct([*_read(options.sources), *everyday_items()]))))


def _read(arguments: list[tuple[str, str]]) -> list[Item]:
    files: list[tuple[str, bool, dict[str, str]]] = []
    for flag, value in arguments:
        role, equals, name = value.partition("=")
        if flag != "--column":
            files.append((value, flag == "--borderline", {}))
        elif files and equals:
            files[-1][2][role] = name
        else:
            raise FlinchError("--column takes ROLE=NAME, and comes after the file that it describes.")
    return [item for source, borderline, columns in files for item in read_items(source, borderline, columns)]


async def _train(options: argparse.Namespace, jobs: list[Job]) -> None:
    from flinch_probes import train  # torch takes seconds to load, so a fault in the data is reported first

    train.require_enough_prompts([job.item for job in jobs if not job.is_reprompt])
    async with _engine(options) as engine:
        hello = await engine.handshake()
        if options.engine_url and hello.model != options.model:
            raise FlinchError(f"The engine serves {hello.model}, not {options.model}.")
        path = options.cache or catalog.reply_cache(options.model, hello.engine, hello.layer)
        with closing(ReplyCache(path)) as cache:
            await require_same_model(engine, cache)
            missing = [job for job in jobs if job.request not in cache]
            log.info("%d of %d replies are already in %s.", len(jobs) - len(missing), len(jobs), path)
            with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True)) as bar:
                task = bar.add_task("Collecting", total=len(missing))
                refused = await collect(engine, hello.model, missing, cache, lambda: bar.advance(task))
            if refused:
                log.warning("%d prompts are left out. The engine said of the first: %s", len(refused), refused[0])
            canaries = await train.score_canaries(engine)
    log.info("Fitting the heads.")
    with closing(ReplyCache(path)) as cache:
        bundle = train.train(hello, [job for job in jobs if job.request in cache], cache, canaries, options.out)
    show(bundle)


@asynccontextmanager
async def _engine(options: argparse.Namespace) -> AsyncIterator[EngineClient]:
    key = os.environ.get("FLINCH_ENGINE_KEY")
    if options.engine_url:
        async with EngineClient(options.engine_url, key) as client:
            yield client
        return
    local = launch.for_training(options).prepare()
    async with local.running() as (url, process), EngineClient(url, key) as client:
        while process.returncode is None:
            with suppress(EngineDown):
                await client.handshake()
                break
            await asyncio.sleep(0.25)
        else:
            raise FlinchError("The engine stopped before it was ready. Its reason is above.")
        yield client
