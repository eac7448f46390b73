"""Queries on the operator's reviews of refusals. A review is a label that says whether refusing was correct."""

import time

from sqlalchemy import Connection, func, select, tuple_

from flinch_core.errors import ApiError
from flinch_core.types import Json
from flinch_gateway.store import outcomes
from flinch_gateway.store.database import insert, records
from flinch_gateway.store.decisions import same_choice
from flinch_gateway.store.labels import SAMPLE_PAGE, its_decision
from flinch_gateway.store.tables import decisions, feedback, texts

SOURCE = "review"
_IS_REVIEW = feedback.c.source == SOURCE


def review(connection: Connection, id: str, index: int, mistaken: bool) -> None:
    """It is stored as already counted, since the figures about wrong answers have no use for it."""
    where = decisions.c.id == id, decisions.c["index"] == index, decisions.c.action == "refuse"
    if not connection.scalar(select(decisions.c.id).where(*where)):
        raise ApiError(404, "id: the store has no refusal with this id and index.", param="id", code="not_found")
    row = {"id": id, "index": index, "source": SOURCE, "time": time.time(), "correct": not mistaken, "counted": True}
    statement = insert(connection, feedback).values(row)
    connection.execute(statement.on_conflict_do_update(index_elements=list(feedback.primary_key), set_=row))


def by_category(connection: Connection, domain: str, since: float) -> dict[str | None, Json]:
    query = (
        select(
            decisions.c.category, func.count(), func.count(feedback.c.correct), func.count().filter(~feedback.c.correct)
        )
        .outerjoin(feedback, same_choice(decisions, feedback) & _IS_REVIEW)
        .where(*outcomes.within([domain], since, "refuse"))
        .group_by(decisions.c.category)
    )
    return {
        category: {"refusals": refusals, "reviewed": reviewed, "mistaken": mistaken}
        for category, refusals, reviewed, mistaken in connection.execute(query)
    }


def mistaken(connection: Connection, domain: str | None, after: Json | None) -> list[Json]:
    """A page of the prompts that were refused by mistake, where their text was kept."""
    key = feedback.c.id, feedback.c["index"]
    query = (
        select(texts)
        .select_from(feedback)
        .join(texts, same_choice(texts, feedback))
        .join(decisions, its_decision(connection, feedback))
        .where(_IS_REVIEW, ~feedback.c.correct)
    )
    if domain:
        query = query.where(decisions.c.domain == domain)
    if after:
        query = query.where(tuple_(*key) > (after["id"], after["index"]))
    return records(connection, query.order_by(*key).limit(SAMPLE_PAGE))
