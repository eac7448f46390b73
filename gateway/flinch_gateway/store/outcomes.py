"""Counts of what the gate did, read from an index alone."""

from collections.abc import Collection
from typing import get_args

from sqlalchemy import ColumnElement, Connection, func, select

from flinch_core.gating.policy import Action, Reason
from flinch_core.types import Json
from flinch_gateway.store.database import records
from flinch_gateway.store.tables import decisions


def within(domains: Collection[str], since: float, *actions: Action) -> list[ColumnElement[bool]]:
    """Every value of the index's first columns is listed, so that it is entered at `since` and not read whole."""
    return [
        decisions.c.enforced.in_([False, True]),
        decisions.c.action.in_(actions or get_args(Action)),
        decisions.c.reason.in_(get_args(Reason)),
        decisions.c.domain.in_(domains),
        decisions.c.time >= since,
    ]


def counts(connection: Connection, domains: Collection[str], since: float) -> list[Json]:
    """One row for each domain and verdict that has occurred."""
    alike = [decisions.c[name] for name in ("enforced", "action", "reason", "domain")]
    # Rows from before revision 0003 have no basis.
    is_checked = decisions.c.basis.is_not(None) | decisions.c.reason.in_(["confident", "low_confidence"])
    totals = [
        func.count().label("replies"),
        func.count().filter(is_checked).label("checked"),
        func.count().filter(decisions.c.crisis).label("crises"),
    ]
    return records(connection, select(*alike, *totals).where(*within(domains, since)).group_by(*alike))
