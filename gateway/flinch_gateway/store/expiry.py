"""Deletes the store's old rows on a schedule, and reports what the operator would otherwise miss."""

import logging
import time
from collections import Counter
from collections.abc import Mapping

from sqlalchemy import Connection

from flinch_core.types import Json
from flinch_gateway.store import retention
from flinch_gateway.store.database import Database, lock

PAUSE_SECONDS = 60
RETRY_SECONDS = 2

log = logging.getLogger("flinch")


class Expiry:
    def __init__(self, database: Database) -> None:
        self._database, self._due = database, 0.0
        self._explicit: Mapping[str, float] = {}
        self._periods: retention.Periods | None = None
        self.unlabelled: Mapping[str, int] = {}  # the audit answers of each domain that have expired with no label

    def audit(self, domain: str) -> Json:
        days = self._periods.audit_text.days if self._periods else None
        return {"days": days, "expired_unlabelled": self.unlabelled.get(domain, 0)}

    async def run_if_due(self, explicit: Mapping[str, float]) -> None:
        """`explicit` has the periods that this process's config file sets. A change to them applies at once."""
        if time.monotonic() < self._due and explicit == self._explicit:
            return
        self._explicit = explicit
        more, unlabelled = await self._database.write(self._expire)
        for domain, count in unlabelled.items():
            log.warning("%d audit answers of %s expired with no label. See retention.text_days.", count, domain)
        self.unlabelled = await self._database.read(retention.expired_unlabelled)
        self._report(await self._database.read(retention.periods))
        if more:
            self._due = 0
        else:  # even if nothing was deleted, as another process may have died between the two steps
            self._due = time.monotonic() + (PAUSE_SECONDS if await self._database.erase_deleted() else RETRY_SECONDS)

    def _expire(self, connection: Connection) -> tuple[bool, Counter[str]]:
        lock(connection)
        retention.restore(connection, self._explicit)
        return retention.expire(connection)

    def _report(self, periods: retention.Periods) -> None:
        if periods != self._periods:
            message = "The store keeps decisions for %g days, text for %g and the audit sample for %g."
            log.info(message, *(period.days for period in periods))
            if unset := [
                name for name, period in (("days", periods.rows), ("text_days", periods.text)) if period.since
            ]:
                log.warning("Rows from before the upgrade are kept until `retention` sets %s.", " and ".join(unset))
        self._periods = periods
