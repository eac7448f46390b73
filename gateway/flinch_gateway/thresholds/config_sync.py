"""Tells the store what this process's config file says, and reads back which edits are still in force.

Between the file and an edit, the later change wins. Only the store sees both, across restarts and replicas.
"""

import logging
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Connection

from flinch_gateway.config.schema import Retention
from flinch_gateway.store import retention, threshold_history
from flinch_gateway.store.database import BoundedLock, Database, lock
from flinch_gateway.thresholds.domains import SettingVersion, Thresholds, ThresholdSetting

log = logging.getLogger("flinch")


class ConfigSync:
    def __init__(
        self, database: Database, thresholds: Thresholds, retention: Callable[[], Retention], file: Path | None
    ) -> None:
        self._database, self._thresholds, self._retention, self._file = database, thresholds, retention, file
        self._lock = BoundedLock()  # or an older read could overtake a newer
        self._edits: Mapping[str, SettingVersion] = {}
        self._adapted: threshold_history.Adapted = {}
        # What the store has been told, and each domain's version just after that.
        self._told_days: Mapping[str, float] = {}
        self._told_settings: Mapping[str, ThresholdSetting] = {}
        self._told_at: dict[str, int] = {}
        self._written = 0.0
        if file:
            with suppress(OSError):  # a worker may start while the file is away
                self._written = file.stat().st_ctime  # a copy or a rename can keep an old mtime

    async def follow(self) -> None:
        """The read does not depend on the write, so that a full disk does not stop the dial."""
        async with self._lock:
            try:
                await self._read()
                if await self._tell():
                    await self._read()
            finally:
                self._apply()

    @property
    def retention_days(self) -> Mapping[str, float]:
        """The periods that the file sets, once the store knows of them."""
        return self._told_days

    async def _read(self) -> None:
        def read(connection: Connection) -> tuple[threshold_history.InForce, threshold_history.Adapted]:
            return threshold_history.in_force(connection, self._edits), threshold_history.adapted(connection)

        self._edits, self._adapted = await self._database.read(read)

    async def _tell(self) -> bool:
        days, settings = self._retention().model_dump(exclude_unset=True), self._thresholds.file_settings
        if (days, settings) == (self._told_days, self._told_settings):
            return False
        new_days = {name: value for name, value in days.items() if self._told_days.get(name) != value}
        new_settings = {name: value for name, value in settings.items() if self._told_settings.get(name) != value}
        written = time.time() if self._told_settings else self._written
        self._told_at |= await self._database.write(self._record, new_days, new_settings, written)
        self._told_days, self._told_settings = days, settings
        return True

    def _record(
        self,
        connection: Connection,
        days: Mapping[str, float],
        settings: Mapping[str, ThresholdSetting],
        written: float,
    ) -> dict[str, int]:
        lock(connection)
        retention.remember(connection, days, written)
        for domain, setting in settings.items():
            if self._file and threshold_history.record_file(connection, domain, setting, written):
                log.info("The config file's setting for %s has changed, and replaces the edit in force.", domain)
        versions = threshold_history.versions(connection)
        return {domain: versions.get(domain, 0) for domain in settings}

    def _apply(self) -> None:
        settings, in_force = self._thresholds.file_settings, dict(self._edits)
        for domain, edit in self._edits.items():
            # A reload that the store has yet to hear of, as it is down, is later than any edit that was read from it.
            is_reloaded = domain in self._told_settings and self._told_settings[domain] != settings.get(domain)
            # A newer file's setting stands in for this one's until a rolling change gets here.
            is_own_file = edit.from_file and edit.version <= self._told_at.get(domain, edit.version)
            if is_reloaded or is_own_file:
                in_force[domain] = SettingVersion(edit.version)
        self._thresholds.follow(in_force, self._adapted)
