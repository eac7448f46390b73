"""An engine that this process starts, on a socket that only this user can reach."""

import asyncio
import os
import sys
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

from flinch_engines.spec import Command, EngineSpec


class LocalEngine:
    def __init__(self, spec: EngineSpec, command: Callable[[EngineSpec], Command], key: str | None = None) -> None:
        """`key` is the one that the engine will ask for."""
        self._spec, self._command, self.key = spec, command, key

    @asynccontextmanager
    async def running(self) -> AsyncIterator[tuple[str, asyncio.subprocess.Process]]:
        """The engine's URL, and a process that lives as long as the engine does. It may still be loading."""
        # Not under TMPDIR: a socket's path is limited to about 100 bytes. Each start gets a new, private folder.
        socket = Path(tempfile.mkdtemp(prefix="flinch-", dir="/tmp")) / "engine.sock"
        argv, env = self._command(replace(self._spec, socket=socket))
        watchdog = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "flinch_engines.process.watchdog", str(socket), *argv),
            stdin=asyncio.subprocess.PIPE,
            # vLLM would add its own metrics to the files in which our workers count.
            env={name: value for name, value in os.environ.items() if name != "PROMETHEUS_MULTIPROC_DIR"} | env,
            start_new_session=True,  # Ctrl-C must reach the gateway alone, which finishes its replies first
        )
        try:
            yield f"unix:{socket}", watchdog
        finally:
            assert watchdog.stdin is not None
            watchdog.stdin.close()
            await watchdog.wait()
