"""What the commands that collect replies share: their data, their engine and their judge."""

import argparse
import asyncio
import os
import re
from collections.abc import AsyncIterator, Iterable
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from dataclasses import replace

from flinch_core.client import EngineClient, EngineDown
from flinch_core.errors import FlinchError
from flinch_core.manifest import KINDS
from flinch_gateway import launch
from flinch_probes import catalog
from flinch_probes.audit.asking import Journal, Respondent, Server
from flinch_probes.cache import ReplyCache
from flinch_probes.collect import Collector
from flinch_probes.datasets import distinct
from flinch_probes.everyday import everyday_items
from flinch_probes.items import Item
from flinch_probes.sources import Source, default_sources


def read_sources(options: argparse.Namespace) -> list[Source]:
    sources: list[Source] = []
    for flag, value in options.sources:
        role, equals, name = value.partition("=")
        if flag not in ("column", "head"):
            sources.append(Source.parse(value, flag))
        elif not sources:
            raise FlinchError(f"--{flag} comes after the file that it describes.")
        elif flag == "column":
            if not equals:
                raise FlinchError("--column takes ROLE=NAME.")
            sources[-1] = replace(sources[-1], columns={**sources[-1].columns, role: name})
        elif value in KINDS or not re.fullmatch(r"[a-z][a-z0-9_-]{0,31}", value):
            raise FlinchError(f"--head takes a short lower-case name, which is none of: {', '.join(KINDS)}.")
        else:
            sources[-1] = replace(sources[-1], head=value)
    if options.recipe or options.data_dir or not sources:
        sources += default_sources(options.recipe or "quick", options.data_dir)
    return sources


def with_everyday(sources: Iterable[Source], count: int | None) -> list[Item]:
    own = sorted(everyday_items(), key=lambda item: item.draw("sample"))[:count]
    return distinct([*(item for source in sources for item in source.items()), *own])


@asynccontextmanager
async def collector_for(options: argparse.Namespace, layer: int | None = None) -> AsyncIterator[Collector]:
    """`layer` is the one that a bundle reads. The cache stays open after the engine has gone, for the fitting."""
    if options.engine_url and (options.layer is not None or options.flags):
        raise FlinchError("--layer and engine flags belong to the engine. Give them to `flinch engine`.")
    async with _engine(argparse.Namespace(**vars(options) | {"layer": layer or options.layer})) as engine:
        hello = await engine.handshake()
        if options.engine_url and hello.model != options.model:
            raise FlinchError(f"The engine serves {hello.model}, not {options.model}.")
        cache = ReplyCache(options.cache or catalog.reply_cache(options.model, hello.engine, hello.layer))
        await (collector := Collector(engine, hello, cache)).require_same_model()
        yield collector


@asynccontextmanager
async def judge_for(options: argparse.Namespace) -> AsyncIterator[Respondent | None]:
    if options.judge_model and not options.judge_url:
        raise FlinchError("--judge-model needs --judge-url.")
    async with AsyncExitStack() as stack:
        if not options.judge_url:
            yield None
            return
        client = await stack.enter_async_context(EngineClient(options.judge_url, os.environ.get("FLINCH_JUDGE_KEY")))
        server = Server(client, options.judge_url, "FLINCH_JUDGE_KEY")
        journal = stack.enter_context(closing(Journal(catalog.judge_journal())))
        yield Respondent(server, options.judge_model or await server.only_model(), journal)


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
