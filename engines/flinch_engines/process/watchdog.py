"""Runs an engine, and ends its whole process group once standard input closes.

The kernel closes that pipe however the gateway dies, so not even `kill -9` leaves an engine holding the GPU.
Usage: watchdog SOCKET COMMAND...
"""

import contextlib
import os
import select
import signal
import subprocess
import sys
from pathlib import Path

GRACE_SECONDS = 10


def main(socket: Path, command: list[str]) -> int:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    engine = subprocess.Popen(command, stdin=subprocess.DEVNULL, process_group=0)
    try:
        while engine.poll() is None and not select.select([sys.stdin], [], [], 0.2)[0]:
            pass
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        engine.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            engine.wait(GRACE_SECONDS)
        with contextlib.suppress(ProcessLookupError, PermissionError):  # macOS raises the second for an empty group
            os.killpg(engine.pid, signal.SIGKILL)
        socket.unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            socket.parent.rmdir()
    status = engine.wait()
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
