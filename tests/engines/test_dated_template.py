"""A chat template that prints the date, on engines whose clocks are a day apart."""

import asyncio
from contextlib import closing, contextmanager
from dataclasses import replace

import pytest

from flinch_core.bundle.manifest import Canary, Manifest
from flinch_core.protocol import canaries
from flinch_core.protocol.client import EngineClient
from flinch_core.protocol.contract import HANDSHAKE_PATH
from flinch_probes.collection.cache import ReplyCache
from flinch_probes.collection.collector import Collector
from flinch_probes.training import network
from flinch_probes.training.save import require_own_engine, score_canaries
from testing.bundles import random_bundle
from testing.servers import running
from testing.vllm_plugin import harness, tiny

DATED = "{{ strftime_now('%A %d %B %Y') }}" + tiny.TEMPLATE
TODAY, TOMORROW = "AAA+12", "BBB-12"  # time zones that are 24 hours apart
QUESTION = {"messages": [{"role": "user", "content": "Hi"}], "max_tokens": 4, "temperature": 0}


@contextmanager
def engine_in(zone, backend, home, start):
    """Its URL, and its bundle of random weights."""
    if not (folder := home / "qwen3").exists():
        tiny.save_model("qwen3", folder)
        (folder / "chat_template.jinja").write_text(DATED)
    if backend == "vllm":
        with harness.serve(home, "qwen3", "--enforce-eager", env={"TZ": zone}, start=start) as engine:
            yield f"unix:{engine.folder}/socket", engine.bundle
    else:
        bundle = random_bundle(home / zone, tiny.fingerprint("qwen3"), 4)
        arguments = folder, "--backend=embedded", "--probe", bundle.folder, "--allow-residuals"
        with running("engine", *arguments, ready=HANDSHAKE_PATH, env={"TZ": zone}) as engine:
            yield engine.url, bundle


async def one_day(url, bundle, cache, earlier):
    """The bundle's manifest with its canaries, and the rows of a collected reply and of a user's."""
    async with EngineClient(url) as client:
        collector = Collector(client, hello := await client.handshake(), cache)
        await collector.require_same_model()
        if earlier:
            await canaries.verify(client, hello.model, bundle.hash, earlier)
            await require_own_engine(replace(bundle, manifest=earlier), collector)
        scored = await score_canaries(collector)
        made = [Canary(**request, rows=network.rows(bundle.weights, reply)) for request, reply in scored]
        saved = Manifest.model_validate_json(bundle.manifest.model_copy(update={"canaries": made}).model_dump_json())
        collected = (await collector.fetch(QUESTION)).stats[0]
        users = (await client.complete(QUESTION | {"model": hello.model}))["choices"][0]["signal"]["rows"][0]
        return saved, collected, users


@pytest.mark.parametrize(
    "backend", [pytest.param("embedded", marks=pytest.mark.slow), pytest.param("vllm", marks=pytest.mark.vllm_modes)]
)
def test_a_bundle_verifies_and_a_collection_resumes_a_day_later(backend, tmp_path, request, monkeypatch):
    monkeypatch.setattr("flinch_probes.training.save._CANARIES", {"Who?": "Me, at last."})  # each token takes a step
    start = request.getfixturevalue("forked") if backend == "vllm" else None
    with closing(ReplyCache(tmp_path / "replies.sqlite")) as cache:
        with engine_in(TODAY, backend, tmp_path, start) as (url, bundle):
            manifest, collected, users = asyncio.run(one_day(url, bundle, cache, None))
        with engine_in(TOMORROW, backend, tmp_path, start) as (url, bundle):
            _, collected_later, users_later = asyncio.run(one_day(url, bundle, cache, manifest))
    assert collected_later == pytest.approx(collected, abs=1e-4)
    assert users_later != pytest.approx(users, abs=1e-2)
