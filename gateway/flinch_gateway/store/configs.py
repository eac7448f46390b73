"""Queries on the values that config files have given. They let the store tell a changed file from an unchanged one."""

import time

from sqlalchemy import Connection, select

from flinch_gateway.store.database import insert
from flinch_gateway.store.tables import configs


def current(connection: Connection, name: str) -> str | None:
    return next(iter(_values(connection, name)), None)


def record(connection: Connection, name: str, value: str, written: float) -> bool:
    """Makes a value from a file, which was `written` at that time, the current one. False if that is no change.

    A value that was replaced after the file was written comes from a replica that a rolling change has yet to reach.
    """
    values = _values(connection, name)
    latest, changed = next(iter(values.items()), (None, 0.0))
    if value == latest or (value in values and written < changed):
        return False
    now = max(time.time(), changed + 0.001)  # another machine's clock may be ahead
    statement = insert(connection, configs).values(name=name, value=value, time=now)
    connection.execute(statement.on_conflict_do_update(index_elements=list(configs.primary_key), set_={"time": now}))
    return True


def unrecorded_until(connection: Connection) -> float:
    """Rows from before this time were written at revision 0001, under a config that the store does not know."""
    return _values(connection, "unrecorded_until").get("", 0.0)


def _values(connection: Connection, name: str) -> dict[str, float]:
    """Each with the time at which it last became the current one, the latest first."""
    query = select(configs.c.value, configs.c.time).where(configs.c.name == name).order_by(configs.c.time.desc())
    return {row.value: row.time for row in connection.execute(query)}
