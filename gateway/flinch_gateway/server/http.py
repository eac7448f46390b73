"""The HTTP server: uvicorn, with a hook for draining and a limit on connections that have gone still."""

import gc
import socket
import time
from collections.abc import Callable
from typing import Any

import uvicorn
from starlette.types import ASGIApp

from flinch_gateway.config.limits import Limits
from flinch_gateway.server.header_limits import LimitedProtocol

TICKS_PER_SWEEP = 10  # uvicorn ticks ten times a second
COLLECT_IDLE_SECONDS = 10
COLLECT_BUSY_SECONDS = 300
NEVER = 2**31 - 1


class Server(uvicorn.Server):
    def __init__(self, app: ASGIApp, limits: Limits, on_drain: Callable[[], None]) -> None:
        times: dict[str, Any] = {
            "timeout_graceful_shutdown": limits.drain_seconds,
            "timeout_keep_alive": limits.idle_seconds,
        }
        # Nothing reads the client's address or speaks WebSocket, and both would cost time or memory.
        plain: dict[str, Any] = {"http": LimitedProtocol, "ws": "none", "proxy_headers": False, "access_log": False}
        super().__init__(uvicorn.Config(app, log_config=None, log_level="warning", **times, **plain))
        self._on_drain, self._collected = on_drain, time.monotonic()
        self._still: dict[object, tuple[tuple[object, int], float]] = {}

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        gc.collect()
        gc.freeze()  # or each full collection would walk every module, while all streams wait
        gc.set_threshold(*gc.get_threshold()[:2], NEVER)  # full collections are left to `_collect`
        await super().startup(sockets)

    async def on_tick(self, counter: int) -> bool:
        if counter % TICKS_PER_SWEEP == 0:
            self._sweep()
            self._collect()
        return await super().on_tick(counter)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._on_drain()
        await super().shutdown(sockets)

    def _collect(self) -> None:
        """A full collection visits all that running requests hold, and Python would start one whenever that grows.

        Requests leave few cycles behind, so it can wait for a moment when none is running.
        """
        if time.monotonic() - self._collected > (
            COLLECT_BUSY_SECONDS if self.server_state.tasks else COLLECT_IDLE_SECONDS
        ):
            gc.collect()
            self._collected = time.monotonic()

    def _sweep(self) -> None:
        """uvicorn waits for ever on a client that never finishes its headers, or never takes its reply's last bytes."""
        now, before, self._still = time.monotonic(), self._still, {}
        connection: Any
        for connection in list(self.server_state.connections):
            cycle, transport = connection.cycle, connection.transport
            if cycle and not (cycle.response_complete or transport.is_closing()):
                continue  # a running request has limits of its own
            state = cycle, transport.get_write_buffer_size()
            earlier, since = before.get(connection, (state, now))
            since = since if state == earlier else now
            if now - since > self.config.timeout_keep_alive:
                transport.abort()
            else:
                self._still[connection] = state, since
