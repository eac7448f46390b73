"""The options of the commands that collect replies: their data, their engine and their judge."""

import argparse
import asyncio
import os
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from flinch_cli import engine_plan
from flinch_core.errors import FlinchError
from flinch_core.heads.kind import KINDS
from flinch_core.protocol.client import KEY_VARIABLE, EngineAuthError, EngineClient, EngineDown
from flinch_probes.data.sources import Source, default_sources
from flinch_probes.training.heads import registry
from flinch_probes.workflows.collecting import DataOptions, EngineOptions

_RESERVED_NAMES = *KINDS, *registry.BUILT_IN


def data_options(options: argparse.Namespace) -> DataOptions:
    if options.judge_model and not options.judge_url:
        raise FlinchError("--judge-model needs --judge-url.")
    return DataOptions(_sources(options), options.everyday, options.judge_url, options.judge_model)


def engine_options(
    model: str, url: str | None, cache: Path | None, backend: str, layer: int | None, flags: tuple[str, ...]
) -> EngineOptions:
    if url and (layer is not None or flags):
        raise FlinchError("--layer and engine flags belong to the engine. Give them to `flinch engine`.")
    connect = partial(_running_engine, model, url) if url else partial(_own_engine, model, backend, flags, layer)
    return EngineOptions(model, connect, cache)


def model_engine(options: argparse.Namespace) -> EngineOptions:
    """That of the command's MODEL."""
    return engine_options(
        options.model, options.engine_url, options.cache, options.backend, options.layer, options.flags
    )


def _sources(options: argparse.Namespace) -> list[Source]:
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
        elif value in _RESERVED_NAMES or not re.fullmatch(r"[a-z][a-z0-9_-]{0,31}", value):
            raise FlinchError(f"--head takes a short lower-case name, which is none of: {', '.join(_RESERVED_NAMES)}.")
        else:
            sources[-1] = replace(sources[-1], head=value)
    if options.recipe or options.data_dir or not sources:
        sources += default_sources(options.recipe or "quick", options.data_dir)
    return sources


@asynccontextmanager
async def _running_engine(model: str, url: str, _bundle_layer: int | None) -> AsyncIterator[EngineClient]:
    async with EngineClient(url, os.environ.get(KEY_VARIABLE)) as client:
        if (served := (await client.handshake()).model) != model:
            raise FlinchError(f"The engine serves {served}, not {model}.")
        yield client


@asynccontextmanager
async def _own_engine(
    model: str, backend: str, flags: tuple[str, ...], layer: int | None, bundle_layer: int | None
) -> AsyncIterator[EngineClient]:
    local = engine_plan.for_training(model, bundle_layer or layer, backend, flags).prepare()
    async with local.running() as (url, process), EngineClient(url, local.key) as client:
        while process.returncode is None:
            try:
                await client.handshake()
                break
            except EngineAuthError:
                raise
            except EngineDown:
                await asyncio.sleep(0.25)
        else:
            raise FlinchError("The engine stopped before it was ready. Its reason is above.")
        yield client
