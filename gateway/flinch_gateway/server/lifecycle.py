"""The running gateway: its HTTP server, and the engines and config that it keeps watch over."""

import asyncio
import logging
import os
import shutil
import socket
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, contextmanager
from pathlib import Path
from typing import Protocol

from fastapi import FastAPI
from starlette.types import ASGIApp, Receive, Scope, Send

from flinch_core.errors import FlinchError, NoSignal
from flinch_core.protocol.client import KEY_VARIABLE, EngineAuthError, EngineClient, EngineTimeout
from flinch_gateway.api.routes import Routes
from flinch_gateway.config import reload
from flinch_gateway.config.last_accepted import LastAccepted
from flinch_gateway.config.reload import LoadedConfig
from flinch_gateway.config.sharing import SharedConfig, Snapshot
from flinch_gateway.server.http import Server
from flinch_gateway.server.options import ServeOptions
from flinch_gateway.server.workers import Workers
from flinch_gateway.state import GatewayState
from flinch_gateway.telemetry.request_log import RequestLogMiddleware, Tracer
from flinch_gateway.upstream.replica import EmbeddingReplica, Replica

MAX_RESTART_PAUSE = 30
REPORT_SECONDS = 15
WORKER_WAIT_SECONDS = 30

log = logging.getLogger("flinch")


class ManagedEngine(Protocol):
    """An engine that the gateway starts, and starts again if it dies or hangs."""

    def running(self) -> AbstractAsyncContextManager[tuple[str, asyncio.subprocess.Process]]:
        """Its `unix:` URL, and a process that lives as long as it does. It may still be loading."""


class Service:
    def __init__(
        self,
        gateway: GatewayState,
        options: ServeOptions,
        listener: socket.socket,
        shared: SharedConfig,
        engine: ManagedEngine | None,
        tracer: Tracer | None,
    ) -> None:
        self._gateway, self._options, self._listener, self._engine = gateway, options, listener, engine
        self._shared, self._tracer, self._is_worker = shared, tracer, options.worker > 0
        app: ASGIApp = RequestLogMiddleware(Routes(gateway).app(self._lifespan), tracer, gateway.metrics.crashed.inc)
        self._workers = Workers(options, listener.fileno(), shared.descriptor)
        app = self._under_latest_config(app) if self._is_worker else app
        self._server = Server(app, gateway.loaded.config.limits, self._workers.stop)
        self._was_ready = False

    async def run(self) -> None:
        await self._server.serve([self._listener])
        if not self._work.cancelled():
            self._work.result()  # raises what stopped the start

    async def run_as_worker(self) -> None:
        def first_has_gone() -> None:
            asyncio.get_running_loop().remove_reader(sys.stdin)
            self._stop()

        asyncio.get_running_loop().add_reader(sys.stdin, first_has_gone)
        await self.run()

    def _stop(self) -> None:
        self._server.should_exit = True

    @asynccontextmanager
    async def _lifespan(self, _: FastAPI) -> AsyncIterator[None]:
        """It ends only after the last request has drained, so the engine outlives them."""
        async with self._gateway.store.running(), AsyncExitStack() as stack:
            self._work = asyncio.create_task(self._keep_watch())
            self._work.add_done_callback(lambda _: self._stop())
            if self._is_worker:
                await self._until_checked()
            else:
                self._introduce(stack)
            yield
            await self._workers.stopped()
            self._work.cancel()
            await asyncio.wait([self._work])
        if self._tracer:
            self._tracer.close()
        # Here, as uvicorn ends the process by raising its signal again. Workers do it for a first that was killed.
        if self._options.shared_folder and not (self._is_worker and os.getppid() == self._options.first_pid):
            shutil.rmtree(self._options.shared_folder, ignore_errors=True)

    async def _until_checked(self) -> None:
        """A new worker must not take requests that the others could serve, only to answer that it is not ready."""
        deadline, pool = time.monotonic() + WORKER_WAIT_SECONDS, self._gateway.pool
        while time.monotonic() < deadline and not self._server.should_exit:
            await asyncio.sleep(0.05)
            if pool.replicas and all(replica.ready or replica.problem for replica in pool.replicas):
                return

    async def _keep_watch(self) -> None:
        gateway, options = self._gateway, self._options
        async with AsyncExitStack() as stack:
            if self._is_worker:
                stack.callback(asyncio.create_task(self._follow_first()).cancel)
            else:
                self._accept(gateway.loaded)
                if options.config:
                    follower = reload.follow(options.config, gateway.loaded, self._accept)
                    stack.callback(asyncio.create_task(follower).cancel)
            for number, url in enumerate(options.engine_urls, 1):
                is_own = options.shared_folder and url.startswith(f"unix:{options.shared_folder}")
                replica = self._own_replica(url) if is_own else Replica(f"Engine {number}", _client(url), options.model)
                await stack.enter_async_context(gateway.pool.including(replica))
            for number, url in enumerate(options.embedding_urls, 1):
                replica = EmbeddingReplica(f"Embedding engine {number}", _client(url))
                await stack.enter_async_context(gateway.pool.including(replica))
            if self._engine:
                await self._supervise(self._engine)
            if self._is_worker:
                await asyncio.Future()
            self._workers.start(options.engine_urls)
            while not gateway.pool.ready:
                await asyncio.sleep(0.1)
            self._announce()
            await asyncio.Future()

    def _own_replica(self, url: str) -> Replica:
        return Replica("The engine", EngineClient(url, self._options.own_engine_key))

    def _accept(self, new: LoadedConfig | None) -> None:
        """In the first process. The workers are told first, so that no config is in force here and not there."""
        gateway, config = self._gateway, self._options.config
        in_force = new or gateway.loaded
        if self._options.workers > 1:
            self._shared.publish(Snapshot(in_force, new is not None, gateway.without_notices))
        gateway.apply(new)
        if new and config:
            LastAccepted(config, gateway.store.database.name).save(new)

    def _catch_up(self) -> None:
        if self._shared.has_changed:
            self._gateway.restore(self._shared.read())

    def _under_latest_config(self, app: ASGIApp) -> ASGIApp:
        async def serve(scope: Scope, receive: Receive, send: Send) -> None:
            self._catch_up()
            await app(scope, receive, send)

        return serve

    async def _follow_first(self) -> None:
        """A worker that gets no requests still expires old records, and must do so under the latest retention."""
        while True:
            await asyncio.sleep(reload.POLL_SECONDS)
            self._catch_up()

    async def _supervise(self, engine: ManagedEngine) -> None:
        """An engine that fails its first start stops the gateway. One that has worked is started again."""
        pause = 1
        while True:
            async with engine.running() as (url, process):
                replica = self._own_replica(url)
                replica.loading = True
                async with self._gateway.pool.including(replica):
                    if await self._loads(process, replica):
                        self._share(url)
                        self._announce()
                        pause = 1
                    while process.returncode is None and not isinstance(replica.problem, EngineTimeout):
                        await asyncio.sleep(0.1)
            if not self._was_ready:
                raise FlinchError("The engine stopped before it was ready. Its reason is above.")
            log.error("The engine has stopped. Starting it again in %s s.", pause)
            await asyncio.sleep(pause)
            pause = min(2 * pause, MAX_RESTART_PAUSE)

    async def _loads(self, process: asyncio.subprocess.Process, replica: Replica) -> bool:
        start, reports = time.monotonic(), 0
        while process.returncode is None and not replica.ready:
            if isinstance(replica.problem, NoSignal | EngineAuthError) and not self._was_ready:
                raise replica.problem
            if (due := int((time.monotonic() - start) / REPORT_SECONDS)) > reports:
                reports = due
                log.info("Still loading, after %d s.", reports * REPORT_SECONDS)
            await asyncio.sleep(0.1)
        return replica.ready

    def _share(self, url: str) -> None:
        """The engine has a new socket at each start, so the workers reach it through a link."""
        if self._options.shared_folder:
            link = Path(self._options.shared_folder, "engine.sock")
            link.unlink(missing_ok=True)
            link.symlink_to(url.removeprefix("unix:"))
            self._workers.start((f"unix:{link}",))

    def _announce(self) -> None:
        self._was_ready, url = True, self._url
        log.info("Ready at %s/v1 with %s. Try: flinch chat --url %s", url, ", ".join(self._gateway.pool.models), url)

    def _introduce(self, stack: AsyncExitStack) -> None:
        options, link = self._options, f"{self._url}/console"
        log.info("The store is %s.", self._gateway.store.database.name)
        if options.token_is_generated:
            if sys.stderr.isatty() and options.log_format != "json":  # a person reads it, and no log collector
                log.info("FLINCH_ADMIN_TOKEN is not set, so this run's admin token is %s", options.admin_token)
                link += f"#token={options.admin_token}"
            else:
                file = stack.enter_context(_private_file(options.admin_token))
                log.info("FLINCH_ADMIN_TOKEN is not set, so this run's admin token is in %s", file)
        log.info("Console: %s", link)

    @property
    def _url(self) -> str:
        host, port = self._listener.getsockname()[:2]
        return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def make_tracer(endpoint: str | None) -> Tracer | None:
    if not endpoint:
        return None
    try:
        from flinch_gateway.telemetry.otel import Tracing
    except ImportError:
        raise FlinchError("--otlp-endpoint needs Flinch's `otel` extra.") from None
    return Tracing(endpoint)


@contextmanager
def _private_file(text: str) -> Iterator[Path]:
    descriptor, name = tempfile.mkstemp(prefix="flinch-admin-token-")  # its mode is 0600
    with open(descriptor, "w") as file:
        print(text, file=file)
    try:
        yield Path(name)
    finally:
        Path(name).unlink(missing_ok=True)


def _client(url: str) -> EngineClient:
    return EngineClient(url, os.environ.get(KEY_VARIABLE))
