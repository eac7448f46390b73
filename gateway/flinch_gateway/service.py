"""The running gateway: its HTTP server, and the engines and config that it keeps watch over."""

import argparse
import asyncio
import logging
import os
import socket
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

import uvicorn
from fastapi import FastAPI

from flinch_core.client import EngineClient, Hung
from flinch_core.errors import FlinchError, NoSignal
from flinch_gateway import rules
from flinch_gateway.app import Routes
from flinch_gateway.gateway import Gateway
from flinch_gateway.observe import Observed, Tracer
from flinch_gateway.replica import EmbeddingReplica, Replica
from flinch_gateway.supervisor import LocalEngine

MAX_RESTART_PAUSE = 30
REPORT_SECONDS = 15

log = logging.getLogger("flinch")


class Service:
    def __init__(
        self,
        gateway: Gateway,
        options: argparse.Namespace,
        listener: socket.socket,
        engine: LocalEngine | None,
        tracer: Tracer | None,
    ) -> None:
        self._gateway, self._options, self._listener, self._engine = gateway, options, listener, engine
        self._tracer = tracer
        drain = gateway.rules.config.limits.drain_seconds
        app = Observed(Routes(gateway).app(self._lifespan), tracer)
        settings = uvicorn.Config(
            app, log_config=None, log_level="warning", access_log=False, timeout_graceful_shutdown=drain
        )
        self._server = uvicorn.Server(settings)
        self._was_ready = False

    async def run(self) -> None:
        await self._server.serve([self._listener])
        if not self._work.cancelled():
            self._work.result()  # raises what stopped the start

    @asynccontextmanager
    async def _lifespan(self, _: FastAPI) -> AsyncIterator[None]:
        """It ends only after the last request has drained, so the engine outlives them."""
        self._work = asyncio.create_task(self._keep_watch())
        self._work.add_done_callback(lambda _: setattr(self._server, "should_exit", True))
        yield
        self._work.cancel()
        await asyncio.wait([self._work])
        if self._tracer:
            self._tracer.close()

    async def _keep_watch(self) -> None:
        gateway, options = self._gateway, self._options
        async with AsyncExitStack() as stack:
            if options.config:
                stack.callback(asyncio.create_task(rules.follow(options.config, gateway.rules, gateway.apply)).cancel)
            for number, url in enumerate(options.engine_url, 1):
                replica = Replica(f"Engine {number}", _client(url), options.model)
                await stack.enter_async_context(gateway.fleet.including(replica))
            for number, url in enumerate(options.embedding_url, 1):
                replica = EmbeddingReplica(f"Embedding engine {number}", _client(url))
                await stack.enter_async_context(gateway.fleet.including(replica))
            if self._engine:
                await self._supervise(self._engine)
            while not gateway.fleet.ready:
                await asyncio.sleep(0.1)
            self._announce()
            await asyncio.Future()

    async def _supervise(self, engine: LocalEngine) -> None:
        """An engine that fails its first start stops the gateway. One that has worked is started again."""
        pause = 1
        while True:
            async with engine.running() as (url, process):
                replica = Replica("The engine", _client(url))
                replica.loading = True
                async with self._gateway.fleet.including(replica):
                    if await self._loads(process, replica):
                        self._announce()
                        pause = 1
                    while process.returncode is None and not isinstance(replica.problem, Hung):
                        await asyncio.sleep(0.1)
            if not self._was_ready:
                raise FlinchError("The engine stopped before it was ready. Its reason is above.")
            log.error("The engine has stopped. Starting it again in %s s.", pause)
            await asyncio.sleep(pause)
            pause = min(2 * pause, MAX_RESTART_PAUSE)

    async def _loads(self, process: asyncio.subprocess.Process, replica: Replica) -> bool:
        start, reports = time.monotonic(), 0
        while process.returncode is None and not replica.ready:
            if isinstance(replica.problem, NoSignal) and not self._was_ready:
                raise replica.problem
            if (due := int((time.monotonic() - start) / REPORT_SECONDS)) > reports:
                reports = due
                log.info("Still loading, after %d s.", reports * REPORT_SECONDS)
            await asyncio.sleep(0.1)
        return replica.ready

    def _announce(self) -> None:
        self._was_ready = True
        host, port = self._listener.getsockname()[:2]
        url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        log.info("Ready at %s/v1 with %s. Try: flinch chat --url %s", url, ", ".join(self._gateway.fleet.models), url)


def _client(url: str) -> EngineClient:
    return EngineClient(url, os.environ.get("FLINCH_ENGINE_KEY"))
