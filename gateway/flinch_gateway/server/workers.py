"""Further gateway processes on the first one's socket. Each ends when its standard input closes."""

import asyncio
import logging
import pickle
import sys
from dataclasses import replace

from flinch_gateway.server.options import ServeOptions

RESTART_SECONDS = 1

log = logging.getLogger("flinch")


class Workers:
    def __init__(self, options: ServeOptions, listener: int, shared_config: int) -> None:
        self._options, self._descriptors = options, (listener, shared_config)
        self._stopping = asyncio.Event()
        self._tasks: list[asyncio.Task[None]] = []

    def start(self, engine_urls: tuple[str, ...]) -> None:
        if not self._tasks:
            for worker in range(1, self._options.workers):
                options = replace(self._options, engine_urls=engine_urls, worker=worker)
                self._tasks.append(asyncio.create_task(self._keep(pickle.dumps((options, *self._descriptors)))))

    def stop(self) -> None:
        """They finish their running requests first."""
        self._stopping.set()

    async def stopped(self) -> None:
        self.stop()
        await asyncio.gather(*self._tasks)

    async def _keep(self, options: bytes) -> None:
        stopping = asyncio.create_task(self._stopping.wait())
        while not stopping.done():
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "flinch_gateway.server.worker_main"),
                stdin=asyncio.subprocess.PIPE,
                pass_fds=self._descriptors,
                start_new_session=True,
            )
            assert process.stdin is not None
            process.stdin.write(options)
            ended = asyncio.create_task(process.wait())
            await asyncio.wait([ended, stopping], return_when=asyncio.FIRST_COMPLETED)
            process.stdin.close()
            await ended
            if not stopping.done():
                log.error("A worker has stopped. Starting another.")
                await asyncio.wait([stopping], timeout=RESTART_SECONDS)
