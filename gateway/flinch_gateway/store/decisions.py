"""Queries on decisions and their text."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, FromClause, Table, func, select, tuple_

from flinch_core.gating.thresholds import bundle_and_basis
from flinch_core.types import Json
from flinch_gateway.store.database import insert, records
from flinch_gateway.store.tables import decisions, feedback, texts

PAGE = 2000


def same_choice(one: FromClause, other: FromClause) -> Any:
    return (one.c.id == other.c.id) & (one.c["index"] == other.c["index"])


def calibrated_by(key: str) -> ColumnElement[bool]:
    """The decisions of one bundle on one basis. Those with no basis count as from memory."""
    bundle, basis = bundle_and_basis(key)
    on_basis = decisions.c.basis == basis  # PostgreSQL cannot estimate a COALESCE, and would plan for a few rows
    return (decisions.c.bundle == bundle) & (on_basis | decisions.c.basis.is_(None) if basis == "memory" else on_basis)


def add(connection: Connection, rows: Sequence[tuple[Json, Json | None]]) -> None:
    """Each decision, with its text if that is kept. A batch may be sent again after a fault."""
    for table, values in (decisions, [row for row, _ in rows]), (texts, [text for _, text in rows if text]):
        if values:
            connection.execute(insert(connection, table).on_conflict_do_nothing(), values)


class Filter(NamedTuple):
    equal: Json  # by column
    since: float | None = None
    until: float | None = None


def latest(connection: Connection, wanted: Filter, before: tuple[float, str, int] | None, limit: int) -> list[Json]:
    order = decisions.c.time, decisions.c.id, decisions.c["index"]
    kept = texts.c.question, texts.c.reply, texts.c.span_texts
    query = select(decisions, *kept).outerjoin(texts, same_choice(decisions, texts))
    for name, value in wanted.equal.items():
        # `enforced` leads an index that is not in order of time, which SQLite would take and then have to sort.
        query = query.where(decisions.c[name] != (not value) if name == "enforced" else decisions.c[name] == value)
    if wanted.since is not None:
        query = query.where(decisions.c.time >= wanted.since)
    if wanted.until is not None:
        query = query.where(decisions.c.time < wanted.until)
    if before:
        query = query.where(decisions.c.time <= before[0], tuple_(*order) < before)
    query = query.order_by(*(column.desc() for column in order)).limit(limit)
    rows = {(row["id"], row["index"]): {**row, "labels": {}} for row in records(connection, query)}
    for label in connection.execute(select(feedback).where(feedback.c.id.in_({id for id, _ in rows}))).mappings():
        if row := rows.get((label["id"], label["index"])):
            row["labels"][label["source"]] = label["correct"]
    return list(rows.values())


def scores(connection: Connection, domain: str, key: str, since: float, limit: int) -> list[tuple[float, float]]:
    """The time and score of the latest scored answers."""
    query = select(decisions.c.time, decisions.c.score).where(
        decisions.c.domain == domain,
        calibrated_by(key),
        decisions.c.score.is_not(None),
        decisions.c.time >= since,
    )
    return [(time, score) for time, score in connection.execute(query.order_by(decisions.c.time.desc()).limit(limit))]


def count(connection: Connection, domain: str, key: str, since: float) -> tuple[int, int]:
    """The replies, and those of them that were gated although they had no score."""
    where = decisions.c.domain == domain, calibrated_by(key), decisions.c.time >= since
    gated = func.count().filter(decisions.c.score.is_(None), decisions.c.action != "pass")
    replies, unscored = connection.execute(select(func.count(), gated).where(*where)).one()
    return replies, unscored


def page(connection: Connection, table: Table, after: Json | None, size: int = PAGE) -> list[Json]:
    key = list(table.primary_key)
    query = select(table).order_by(*key).limit(size)
    if after:
        query = query.where(tuple_(*key) > tuple(after[column.name] for column in key))
    return records(connection, query)
