"""A busy engine and a stuck one both leave the health check's short reply unanswered. Only the second is hung."""

import asyncio

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from flinch_core.protocol.client import EngineClient, EngineTimeout
from flinch_core.protocol.contract import HANDSHAKE_PATH, SCORE_PATH, Handshake
from flinch_gateway.config.limits import Limits
from flinch_gateway.upstream.replica import Replica
from testing.bundles import make_manifest

MANIFEST = make_manifest()
LIMITS = Limits(health_seconds=30, silence_seconds=0.2)
STEPPING, STALLED, OLD_ENGINE = 0.0, 1000.0, None


def check(seconds_since_step, is_full, is_proven=True):
    """The replica after a check, with a request in hand that has long been quiet, and whether that request lives."""
    reports = iter(seconds_since_step)

    async def handshake(_):
        names = {"engine": "busy", "model": "m", "bundle": "b", "layer": MANIFEST.layer, "serves_residuals": False}
        hello = Handshake(fingerprint=MANIFEST.fingerprint, manifest=MANIFEST, **names).model_dump(mode="json")
        return web.json_response(hello | {"seconds_since_step": next(reports, seconds_since_step[-1])})

    async def score(_):
        return web.Response(status=429) if is_full else await asyncio.Future()

    async def run():
        app, arrived, finish = web.Application(), asyncio.Event(), asyncio.Event()

        async def reply(_):
            arrived.set()
            await finish.wait()
            return web.json_response({})

        app.add_routes([web.get(HANDSHAKE_PATH, handshake), web.post(SCORE_PATH, score), web.post("/reply", reply)])
        async with Server(app) as server, EngineClient(str(server.make_url(""))) as client:
            replica = Replica("The engine", client)
            replica.model, replica.manifests = "m", {"b": MANIFEST} if is_proven else {}
            with replica.busy():
                waiting = asyncio.create_task(client.call("/reply", {}))
                await arrived.wait()
                replica._heard_at -= 1000
                await replica.check(LIMITS)
                finish.set()
                return replica, await asyncio.gather(waiting, return_exceptions=True) == [{}]

    return asyncio.run(run())


@pytest.mark.parametrize("is_full", [False, True], ids=["queued", "429"])
@pytest.mark.parametrize("reports", [[STEPPING], [STALLED, STEPPING]], ids=["quick steps", "a slow step"])
def test_an_engine_that_takes_steps_stays_ready_and_keeps_its_requests(reports, is_full):
    replica, lives = check(reports, is_full)
    assert (replica.ready, replica.problem, lives) == (True, None, True)


@pytest.mark.parametrize(("report", "is_full"), [(STALLED, False), (STALLED, True), (OLD_ENGINE, False)])
def test_an_engine_that_takes_no_steps_is_hung(report, is_full):
    replica, lives = check([report], is_full)
    assert (replica.ready, type(replica.problem), lives) == (False, EngineTimeout, False)


def test_an_older_engine_that_is_full_stays_ready():
    replica, lives = check([OLD_ENGINE], is_full=True)
    assert replica.ready and lives


def test_an_engine_that_is_too_busy_for_its_canaries_is_neither_trusted_nor_hung(monkeypatch):
    monkeypatch.setattr("flinch_core.protocol.canaries.SECONDS", 0.2)
    replica, lives = check([STEPPING], is_full=False, is_proven=False)
    assert (replica.ready, isinstance(replica.problem, EngineTimeout), lives) == (False, False, True)
