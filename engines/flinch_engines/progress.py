"""When an engine last did any work. The gateway reads it in the handshake."""

import time

from flinch_core.protocol.contract import Handshake


class Progress:
    def __init__(self) -> None:
        self._stepped_at: float | None = None

    def step(self) -> None:
        self._stepped_at = time.monotonic()

    def report(self, handshake: Handshake) -> Handshake:
        seconds = None if self._stepped_at is None else time.monotonic() - self._stepped_at
        return handshake.model_copy(update={"seconds_since_step": seconds})
