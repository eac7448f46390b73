"""Decisions wait here in memory, and are written in batches, off the request path."""

from collections.abc import Callable

from flinch_core.types import Json
from flinch_gateway.store import decisions
from flinch_gateway.store.database import BoundedLock, Database

QUEUE_BYTES = 32 * 2**20
DECISION_BYTES = 1000  # about what one takes in memory, without text


class DecisionWriter:
    def __init__(self, database: Database, count_dropped: Callable[[], None]) -> None:
        self._database, self._count_dropped = database, count_dropped
        self._queue: list[tuple[Json, Json | None]] = []
        self._queued_bytes = 0
        self._flushing = BoundedLock()

    @property
    def waiting(self) -> int:
        return len(self._queue)

    def add(self, decision: Json, text: Json | None) -> None:
        if self._queued_bytes >= QUEUE_BYTES:
            self._count_dropped()
        else:
            self._queue.append((decision, text))
            self._queued_bytes += _bytes(text)

    async def flush(self) -> None:
        async with self._flushing:
            for _ in range(0, len(self._queue), decisions.PAGE):
                await self._database.write(decisions.add, batch := self._queue[: decisions.PAGE])
                del self._queue[: len(batch)]
                self._queued_bytes -= sum(_bytes(text) for _, text in batch)


def _bytes(text: Json | None) -> int:
    return DECISION_BYTES + (sum(len(value) for value in text.values() if isinstance(value, str)) if text else 0)
