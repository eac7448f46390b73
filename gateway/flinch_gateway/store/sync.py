"""Keeps this process and the store in step: decisions go out, and the dial and joined labels come back."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from sqlalchemy import Connection

from flinch_core.bundle.manifest import Manifest
from flinch_core.gating.thresholds import calibrations
from flinch_gateway.auth.signed_ids import Ids
from flinch_gateway.config.schema import Retention
from flinch_gateway.store import decisions, labels
from flinch_gateway.store.database import Database, StoreDown
from flinch_gateway.store.expiry import Expiry
from flinch_gateway.store.labels import Label
from flinch_gateway.store.writer import DecisionWriter
from flinch_gateway.telemetry.metrics import Metrics
from flinch_gateway.thresholds import adaptation, drift
from flinch_gateway.thresholds.config_sync import ConfigSync
from flinch_gateway.thresholds.domains import Thresholds
from flinch_gateway.upstream.pool import EnginePool

POLL_SECONDS = 0.5

log = logging.getLogger("flinch")


class StoreSync:
    def __init__(
        self,
        database: Database,
        thresholds: Thresholds,
        pool: EnginePool,
        metrics: Metrics,
        retention: Callable[[], Retention],
        config_file: Path | None = None,
    ) -> None:
        self.database, self.ids, self.up = database, Ids(), True
        self.drift: drift.Drift = {}
        self._thresholds, self._pool, self._metrics = thresholds, pool, metrics
        self._writer = DecisionWriter(database, metrics.dropped.inc)
        self.add, self.flush = self._writer.add, self._writer.flush
        self._config, self.expiry = ConfigSync(database, thresholds, retention, config_file), Expiry(database)
        self._shared = False
        self._drift_due = 0.0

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
                self._metrics.dropped.inc(self._writer.waiting)
                log.error("%d decisions were not stored, as the store is down.", self._writer.waiting)

    async def share_secret(self) -> None:
        if not self._shared:
            await self.database.write(self.ids.share)
            self._shared = True

    async def follow_dials(self) -> None:
        await self._config.follow()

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
            # Expiry must know this config's retention first. It comes before other writes, as it may make room.
            await self.follow_dials()
            await self.expiry.run_if_due(self._config.retention_days)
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
        adaptation.adapt(connection, claimed, self._thresholds.domains, manifests)
        return claimed

    async def _measure_drift(self) -> None:
        if time.monotonic() >= self._drift_due:
            self.drift, pause = await self.database.read(drift.measure, self._thresholds.domains, self._manifests())
            self._drift_due = time.monotonic() + pause

    def _manifests(self) -> dict[str, Manifest]:
        """By calibration key."""
        return calibrations({name: each for bundles in self._pool.bundles().values() for name, each in bundles.items()})
