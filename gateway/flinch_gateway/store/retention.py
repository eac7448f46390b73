"""How long the store keeps its rows, and the deletion of older ones.

The periods are the store's own: the last that a config file set explicitly, whichever gateway read that file.
"""

import math
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, Table, delete, exists, select, tuple_

from flinch_gateway.config.schema import Retention
from flinch_gateway.store import configs
from flinch_gateway.store.database import insert
from flinch_gateway.store.decisions import PAGE, same_choice
from flinch_gateway.store.tables import decisions, expired_audits, feedback, texts

DAY = 86_400
AUDIT_DAYS = 30  # to label the audit sample in, unless `text_days` is set


class Period(NamedTuple):
    days: float
    since: float  # older rows are exempt: a default must not delete what an unknown config may have kept

    def has_expired(self, written: Any) -> Any:
        """For a time, or a column of times."""
        return (written >= self.since) & (written < time.time() - self.days * DAY)


class Periods(NamedTuple):
    rows: Period
    text: Period
    audit_text: Period


def remember(connection: Connection, explicit: Mapping[str, float], written: float) -> None:
    """Even a file that is out of date may lengthen a period, as a deletion cannot be undone."""
    known = _explicit(connection)
    for name, days in explicit.items():
        is_longer = days > known.get(name, 0)
        configs.record(connection, f"retention.{name}", str(days), math.inf if is_longer else written)


def restore(connection: Connection, explicit: Mapping[str, float]) -> None:
    """Adds the periods that the store has never had, as it may have been emptied since it was told of them."""
    for name, days in explicit.items():
        configs.record(connection, f"retention.{name}", str(days), written=0)


def periods(connection: Connection) -> Periods:
    explicit, unrecorded = _explicit(connection), configs.unrecorded_until(connection)
    given = Retention(**explicit)
    rows = Period(given.days, 0) if "days" in explicit else Period(max(given.days, given.text_days), unrecorded)
    text_days, audit_days = min(given.text_days, rows.days), min(AUDIT_DAYS, rows.days)
    if "text_days" in explicit:
        return Periods(rows, Period(text_days, 0), Period(text_days, 0))
    return Periods(rows, Period(text_days, unrecorded), Period(audit_days, unrecorded))


def expire(connection: Connection) -> tuple[bool, Counter[str]]:
    """Deletes a page of each table's old rows, so that no lock is held for long.

    Returns whether there may be more, and how many audit answers of each domain went with no label.
    """
    kept = periods(connection)
    is_audited = exists().where(same_choice(decisions, texts), decisions.c.audit)
    is_old = kept.text.has_expired(texts.c.time) & (kept.audit_text.has_expired(texts.c.time) | ~is_audited)
    gone = _delete(connection, texts, is_old | kept.rows.has_expired(texts.c.time))
    unlabelled = _count_unlabelled(connection, gone)
    if len(gone) == PAGE:  # the next page's count needs its decisions and labels
        return True, unlabelled
    pages = [_delete(connection, table, kept.rows.has_expired(table.c.time)) for table in (feedback, decisions)]
    return PAGE in map(len, pages), unlabelled


def expired_unlabelled(connection: Connection) -> dict[str, int]:
    return {row.domain: row.unlabelled for row in connection.execute(select(expired_audits))}


def _explicit(connection: Connection) -> dict[str, float]:
    values = {name: configs.current(connection, f"retention.{name}") for name in Retention.model_fields}
    return {name: float(value) for name, value in values.items() if value}


def _delete(connection: Connection, table: Table, where: ColumnElement[bool]) -> Sequence[Row[str, int]]:
    old = select(*table.primary_key).where(where).limit(PAGE)
    statement = delete(table).where(tuple_(*table.primary_key).in_(old))
    return connection.execute(statement.returning(table.c.id, table.c["index"])).all()


def _count_unlabelled(connection: Connection, gone: Sequence[Row[str, int]]) -> Counter[str]:
    keys = set(map(tuple, gone))
    is_labelled = exists().where(same_choice(feedback, decisions), feedback.c.source == "audit")
    query = select(decisions.c.id, decisions.c["index"], decisions.c.domain).where(
        decisions.c.id.in_({id for id, _ in keys}), decisions.c.audit, ~is_labelled
    )
    counts = Counter(domain for id, index, domain in connection.execute(query) if (id, index) in keys)
    for domain, count in counts.items():
        statement = insert(connection, expired_audits).values(domain=domain, unlabelled=count)
        total = {"unlabelled": expired_audits.c.unlabelled + count}
        connection.execute(statement.on_conflict_do_update(index_elements=["domain"], set_=total))
    return counts
