"""`flinch serve`: the gateway, and the engine that it starts unless it is given some."""

import argparse
import asyncio
import logging
import os
import socket
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import uvicorn
import uvloop
from fastapi import FastAPI

from flinch_core.errors import FlinchError, NoSignal
from flinch_gateway.app import Gateway, is_loopback
from flinch_gateway.config import load_config
from flinch_gateway.resources import DEFAULT_MODEL
from flinch_gateway.supervisor import LocalEngine

DRAIN_SECONDS = 30
MAX_RESTART_PAUSE = 30
REPORT_SECONDS = 15

log = logging.getLogger("flinch")


def run(options: argparse.Namespace) -> None:
    config = load_config(options.config)
    if not (is_loopback(options.host) or options.no_auth):
        raise FlinchError(
            f"Anyone who can reach {options.host} could use the model, as Flinch checks no keys. "
            "Add --no-auth if the network, or a proxy in front, controls access."
        )
    if options.engine_url and (options.probe or options.flags):
        raise FlinchError("--probe and engine flags belong to the engine. Give them to `flinch engine`.")
    listener = _listen(options.host, options.port)  # before a long download, not after
    engine, model = None, options.model
    if not options.engine_url:
        from flinch_gateway import launch  # a gateway in front of other engines needs no hub client

        options.model = options.model or DEFAULT_MODEL
        plan = launch.for_serving(options)
        plan.fetch()
        log.info("Loading %s on the %s engine.", options.model, plan.backend)
        engine, model = LocalEngine(plan.spec, plan.command), None  # its flags may give the model another name
    service = Service(Gateway(config, model, local_only=not options.no_auth), listener, engine, options.engine_url)
    uvloop.run(service.run())


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise FlinchError(f"Cannot listen on {host} port {port}: {error}. Choose another with --port.") from None


class Service:
    def __init__(self, gateway: Gateway, listener: socket.socket, engine: LocalEngine | None, urls: list[str]) -> None:
        self._gateway, self._listener, self._engine, self._urls = gateway, listener, engine, urls
        app = gateway.app(self._lifespan)
        settings = uvicorn.Config(app, log_level="warning", access_log=False, timeout_graceful_shutdown=DRAIN_SECONDS)
        self._server = uvicorn.Server(settings)
        self._key = os.environ.get("FLINCH_ENGINE_KEY")
        self._was_ready = False

    async def run(self) -> None:
        await self._server.serve([self._listener])
        if not self._work.cancelled():
            self._work.result()  # raises what stopped the start

    @asynccontextmanager
    async def _lifespan(self, _: FastAPI) -> AsyncIterator[None]:
        self._work = asyncio.create_task(self._supervise(self._engine) if self._engine else self._attach())
        self._work.add_done_callback(lambda _: setattr(self._server, "should_exit", True))
        yield
        self._work.cancel()
        await asyncio.wait([self._work])

    async def _attach(self) -> None:
        async with self._gateway.connected(self._urls, self._key):
            while not self._gateway.fleet.ready:
                await asyncio.sleep(0.1)
            self._announce()
            await asyncio.Future()

    async def _supervise(self, engine: LocalEngine) -> None:
        """An engine that fails its first start stops the gateway. One that has worked is started again."""
        pause = 1
        while True:
            async with engine.running() as (url, process), self._gateway.connected([url], self._key):
                if await self._loads(process):
                    self._announce()
                    pause = 1
                status = await process.wait()
            if not self._was_ready:
                raise FlinchError(f"The engine stopped with status {status} before it was ready. Its reason is above.")
            log.error("The engine stopped with status %s. Starting it again in %s s.", status, pause)
            await asyncio.sleep(pause)
            pause = min(2 * pause, MAX_RESTART_PAUSE)

    async def _loads(self, process: asyncio.subprocess.Process) -> bool:
        replica, start, reports = self._gateway.fleet.replicas[0], time.monotonic(), 0
        while process.returncode is None and not replica.bundle:
            if isinstance(replica.problem, NoSignal) and not self._was_ready:
                raise replica.problem
            if (due := int((time.monotonic() - start) / REPORT_SECONDS)) > reports:
                reports = due
                log.info("Still loading, after %d s.", reports * REPORT_SECONDS)
            with suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), 0.1)
        return process.returncode is None

    def _announce(self) -> None:
        self._was_ready = True
        host, port = self._listener.getsockname()[:2]
        url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        log.info("Ready at %s/v1 with %s. Try: flinch chat --url %s", url, ", ".join(self._gateway.fleet.models), url)
