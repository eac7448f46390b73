"""Keeps this process and the store in step: decisions go out, and the dial and joined labels come back."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress

from sqlalchemy import Connection

from flinch_core import dial
from flinch_core.contract import Json
from flinch_core.manifest import Manifest
from flinch_gateway.config import Retention
from flinch_gateway.dials import Dials
from flinch_gateway.fleet import Fleet
from flinch_gateway.ids import Ids
from flinch_gateway.metrics import Metrics
from flinch_gateway.store import decisions, edits, labels, tables
from flinch_gateway.store.database import WAIT_SECONDS, Database, StoreDown
from flinch_gateway.store.labels import Label

POLL_SECONDS = 0.5
EXPIRY_SECONDS = 60
DAY = 86_400
QUEUE_BYTES = 32 * 2**20
DECISION_BYTES = 1000  # about what one takes in memory, without text
DRIFT_SECONDS = 2
DRIFT_ANSWERS = range(200, 501)

log = logging.getLogger("flinch")


class Ledger:
    def __init__(
        self, database: Database, dials: Dials, fleet: Fleet, metrics: Metrics, retention: Callable[[], Retention]
    ) -> None:
        self.database, self.ids, self.up = database, Ids(), True
        self.drift: dict[tuple[str, str], tuple[float, int]] = {}  # by domain and bundle, with its number of answers
        self._dials, self._fleet, self._metrics, self._retention = dials, fleet, metrics, retention
        self._queue: list[tuple[Json, Json | None]] = []
        self._queued_bytes = 0
        self._flushing, self._following = asyncio.Lock(), asyncio.Lock()
        self._shared = False
        self._drift_due = self._expiry_due = 0.0

    def add(self, decision: Json, text: Json | None) -> None:
        if self._queued_bytes >= QUEUE_BYTES:
            self._metrics.dropped.inc()
        else:
            self._queue.append((decision, text))
            self._queued_bytes += _bytes(text)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """The dial is read before the first request, if the store is up, and the queue is written after the last."""
        await self._round()
        task = asyncio.create_task(self._keep_up())
        try:
            yield
        finally:
            task.cancel()
            await asyncio.wait([task])
            try:
                await self.flush()
            except StoreDown:
                self._metrics.dropped.inc(len(self._queue))
                log.error("%d decisions were not stored, as the store is down.", len(self._queue))

    async def flush(self) -> None:
        async with _in_turn(self._flushing):
            for _ in range(0, len(self._queue), decisions.PAGE):
                await self.database.write(decisions.add, batch := self._queue[: decisions.PAGE])
                del self._queue[: len(batch)]
                self._queued_bytes -= sum(_bytes(text) for _, text in batch)

    async def share_secret(self) -> None:
        if not self._shared:
            await self.database.write(self.ids.share)
            self._shared = True

    async def follow_dials(self) -> None:
        def read(connection: Connection) -> tuple[edits.InForce, edits.Adapted]:
            return edits.in_force(connection, self._dials.edits), edits.adapted(connection)

        async with _in_turn(self._following):  # or an older reading could overtake a newer
            self._dials.follow(*await self.database.read(read))

    async def join_labels(self) -> None:
        """Count the labels whose decisions have arrived, and adapt to them."""
        while await self.database.read(labels.any_uncounted):
            claimed = await self.database.write(self._claim, self._manifests())
            for label in claimed:
                self._metrics.label(label)
            if len(claimed) < decisions.PAGE:
                return

    async def after_labels(self) -> None:
        """They are already durable, so whatever fails here is left to the next round."""
        with suppress(StoreDown):
            await self.flush()
            await self.join_labels()
            await self.follow_dials()

    async def _keep_up(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            await self._round()

    async def _round(self) -> None:
        try:
            # Reads come first, so that a full disk does not stop the dial, and expiry next, as it may make room.
            await self.follow_dials()
            await self._expire()
            await self.share_secret()
            await self.flush()
            await self.join_labels()
            await self._measure_drift()
        except Exception as error:  # whatever it was, the next round must still run
            if self.up:
                cause = error.cause if isinstance(error, StoreDown) else type(error).__name__
                message = "The store is failing (%s). Chat goes on under the settings last read, and decisions wait."
                log.error(message, cause, exc_info=not isinstance(error, StoreDown))
            self.up = self._shared = False
        else:
            if not self.up:
                log.info("The store is back.")
            self.up = True

    def _claim(self, connection: Connection, manifests: Mapping[str, Manifest]) -> list[Label]:
        claimed = labels.claim(connection)
        lessons: dict[tuple[str, str], list[Label]] = {}
        for label in claimed:
            if label.score is not None and label.bundle and label.bundle in manifests:
                lessons.setdefault((label.domain, label.bundle), []).append(label)
        for (domain, bundle), group in sorted(lessons.items()):  # one order for all replicas, so they cannot deadlock
            own = self._dials.domains.get(domain)
            if own and (group := [label for label in group if own.learns_from(label.source)]):
                edits.adapt(connection, own, bundle, own.tune(bundle, manifests[bundle]).threshold, group)
        return claimed

    async def _expire(self) -> None:
        if time.monotonic() < self._expiry_due:
            return
        now, days, more = time.time(), self._retention(), False
        kept = {tables.texts: min(days.text_days, days.days), tables.feedback: days.days, tables.decisions: days.days}
        for table, limit in kept.items():
            more |= await self.database.write(decisions.expire, table, now - limit * DAY)
        self._expiry_due = 0 if more else time.monotonic() + EXPIRY_SECONDS

    async def _measure_drift(self) -> None:
        if time.monotonic() >= self._drift_due:
            self.drift, cost = await self.database.read(self._drift, self._manifests())
            self._drift_due = time.monotonic() + max(DRIFT_SECONDS, 100 * cost)  # so at most 1% of a core

    def _drift(
        self, connection: Connection, manifests: Mapping[str, Manifest]
    ) -> tuple[dict[tuple[str, str], tuple[float, int]], float]:
        start, found = time.thread_time(), {}
        for domain, own in self._dials.domains.items():
            for bundle, manifest in manifests.items():
                table = own.setting.table(bundle, manifest)
                recent = decisions.scores(connection, domain, bundle, time.time() - DAY, DRIFT_ANSWERS[-1])
                if dial.size(table) and len(recent) in DRIFT_ANSWERS:
                    confidence = own.setting.scaled(bundle, (score for _, score in recent))
                    found[domain, bundle] = dial.drift(table, confidence), len(recent)
        return found, time.thread_time() - start

    def _manifests(self) -> dict[str, Manifest]:
        return {bundle: manifest for bundles in self._fleet.bundles().values() for bundle, manifest in bundles.items()}


@asynccontextmanager
async def _in_turn(lock: asyncio.Lock) -> AsyncIterator[None]:
    """Requests must not queue without end behind a store that hangs."""
    try:
        async with asyncio.timeout(WAIT_SECONDS):
            await lock.acquire()
    except TimeoutError:
        raise StoreDown(f"busy for {WAIT_SECONDS} seconds") from None
    try:
        yield
    finally:
        lock.release()


def _bytes(text: Json | None) -> int:
    return DECISION_BYTES + (sum(len(value) for value in text.values() if isinstance(value, str)) if text else 0)
