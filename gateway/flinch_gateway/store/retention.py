"""How long the store keeps its rows, and the deletion of older ones."""

import time

from sqlalchemy import Connection, Table, delete, select, tuple_

from flinch_gateway.config import Retention
from flinch_gateway.store.decisions import PAGE
from flinch_gateway.store.tables import decisions, feedback, texts

DAY = 86_400


def expire(connection: Connection, retention: Retention) -> bool:
    """Deletes a page of each table's old rows, so that no lock is held for long. True if there may be more."""
    kept = {texts: min(retention.text_days, retention.days), feedback: retention.days, decisions: retention.days}
    return PAGE in [_delete(connection, table, time.time() - days * DAY) for table, days in kept.items()]


def _delete(connection: Connection, table: Table, before: float) -> int:
    old = select(*table.primary_key).where(table.c.time < before).limit(PAGE)
    return connection.execute(delete(table).where(tuple_(*table.primary_key).in_(old))).rowcount
