"""Queries on feedback, and on the audit sample."""

import time
from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

from sqlalchemy import ColumnElement, Connection, Select, Table, bindparam, exists, func, select, tuple_, update

from flinch_core.errors import ApiError
from flinch_core.gating.policy import Action, Reason
from flinch_core.text.conversation import Basis
from flinch_core.types import Json
from flinch_gateway.store.database import insert, records
from flinch_gateway.store.decisions import PAGE, calibrated_by, same_choice
from flinch_gateway.store.tables import decisions, feedback, texts

Source = Literal["user", "operator", "audit"]
SampleKind = Literal["audit", "feedback"]  # a random sample, or what was volunteered

SAMPLE_KINDS: tuple[SampleKind, ...] = ("audit", "feedback")
MAX_LABELS = 50_000  # the latest, for one fit
SAMPLE_PAGE = 100


class Label(NamedTuple):
    """A label, joined to its decision."""

    id: str
    choice: int
    source: Source
    correct: bool
    model: str
    domain: str
    bundle: str | None
    action: Action
    reason: Reason
    score: float | None
    reprompted: bool
    enforced: bool
    basis: Basis | None = None

    def settled(self) -> "Label":
        """A user labels what was sent, and the operator the model's first answer, which is the one with a score."""
        replaced = self.reprompted and self.action == "pass"
        if self.source != "user":
            return self._replace(action="withhold", reason="low_confidence") if replaced else self
        return self._replace(score=None) if replaced or (self.action == "withhold" and self.enforced) else self


def its_decision(connection: Connection, few: Table) -> ColumnElement[bool]:
    """SQLite is left no way to look up a row of `few`, or it would walk all of a domain's decisions to find them."""
    id = few.c.id + "" if connection.dialect.name == "sqlite" else few.c.id
    return (decisions.c.id == id) & (decisions.c["index"] == few.c["index"])


def _joined(connection: Connection) -> Select[*tuple[object, ...]]:
    own = feedback.c.id, feedback.c["index"], feedback.c.source, feedback.c.correct
    return select(*own, *(decisions.c[name] for name in Label._fields[4:])).join(
        decisions, its_decision(connection, feedback)
    )


def put(connection: Connection, source: Source, labels: Sequence[Json]) -> None:
    """Each has an id, an index and whether it is correct. A source's later label takes the place of its earlier."""
    now, statement = time.time(), insert(connection, feedback)
    statement = statement.on_conflict_do_update(
        index_elements=list(feedback.primary_key), set_={"correct": statement.excluded.correct}
    )
    connection.execute(statement, [label | {"source": source, "time": now, "counted": False} for label in labels])


def put_for_decision(connection: Connection, label: Json) -> None:
    where = decisions.c.id == label["id"], decisions.c["index"] == label["index"]
    if not connection.scalar(select(decisions.c.id).where(*where)):
        raise ApiError(404, "id: the store has no decision with this id and index.", param="id", code="not_found")
    put(connection, "operator", [label])


def any_uncounted(connection: Connection) -> bool:
    return bool(connection.execute(_joined(connection).where(~feedback.c.counted).limit(1)).first())


def claim(connection: Connection) -> list[Label]:
    """Labels whose decisions have arrived, in the order of those. Each is given once, over all replicas."""
    query = _joined(connection).where(~feedback.c.counted).order_by(decisions.c.time).limit(PAGE)
    labels = [Label._make(row) for row in connection.execute(query.with_for_update(of=feedback, skip_locked=True))]
    if labels:
        where = feedback.c.id == bindparam("i"), feedback.c["index"] == bindparam("c")
        statement = update(feedback).where(*where, feedback.c.source == bindparam("s")).values(counted=True)
        connection.execute(statement, [{"i": label.id, "c": label.choice, "s": label.source} for label in labels])
    return [label.settled() for label in labels]


def _scored(connection: Connection, domain: str, key: str, sample_kind: SampleKind) -> Select[*tuple[object, ...]]:
    """At most one label for each scored answer. The operator's outranks the user's."""
    where = decisions.c.domain == domain, calibrated_by(key), decisions.c.score.is_not(None)
    query = _joined(connection).where(*where)
    if sample_kind == "audit":
        return query.where(feedback.c.source == "audit")
    other = feedback.alias()
    outranked = exists().where(same_choice(other, feedback), other.c.source == "operator")
    return query.where((feedback.c.source == "operator") | ((feedback.c.source == "user") & ~outranked))


def scored(connection: Connection, domain: str, key: str, sample_kind: SampleKind) -> list[Label]:
    query = _scored(connection, domain, key, sample_kind)
    rows = connection.execute(query.order_by(feedback.c.time.desc()).limit(MAX_LABELS))
    return [label for row in rows if (label := Label._make(row).settled()).score is not None]


def tally(connection: Connection, domain: str, key: str, sample_kind: SampleKind) -> Counter[tuple[bool, bool]]:
    """The labels of `scored`, by whether the answer passed and whether it was correct."""
    labels, counts = _scored(connection, domain, key, sample_kind).subquery(), Counter[tuple[bool, bool]]()
    alike = [labels.c[name] for name in ("source", "correct", "action", "reason", "reprompted", "enforced")]
    for source, correct, action, reason, *flags, count in connection.execute(
        select(*alike, func.count()).group_by(*alike)
    ):
        label = Label("", 0, source, correct, "", domain, None, action, reason, 0, *flags).settled()
        counts[label.reason == "confident", correct] += 0 if label.score is None else count
    return counts


def sample(connection: Connection, domain: str | None, after: Json | None) -> list[Json]:
    """A page of the audit sample, with any labels that it has."""
    key = texts.c.id, texts.c["index"]
    query = (
        select(texts, decisions.c.model, decisions.c.domain, feedback.c.correct)
        .join(decisions, its_decision(connection, texts))
        .outerjoin(feedback, same_choice(texts, feedback) & (feedback.c.source == "audit"))
        .where(decisions.c.audit)
    )
    if domain:
        query = query.where(decisions.c.domain == domain)
    if after:
        query = query.where(tuple_(*key) > (after["id"], after["index"]))
    return records(connection, query.order_by(*key).limit(SAMPLE_PAGE))


def put_audit(connection: Connection, rows: Sequence[Json]) -> int:
    """Only an answer that was drawn at random may get an audit label, or the bound would not hold.

    Returns how many right answers were not kept, as the text that they belong to has expired.
    """
    for start in range(0, len(rows), PAGE):
        part = rows[start : start + PAGE]
        query = select(decisions.c.id, decisions.c["index"]).where(decisions.c.id.in_({row["id"] for row in part}))
        drawn = set(map(tuple, connection.execute(query.where(decisions.c.audit))))
        if stray := next((row for row in part if (row["id"], row["index"]) not in drawn), None):
            raise ApiError(400, f"{stray['place']}: {stray['id'][:80]!r} is not in the audit sample, or has expired.")
    if labelled := [row for row in rows if row["correct"] is not None]:
        put(connection, "audit", [{name: row[name] for name in ("id", "index", "correct")} for row in labelled])
    if not (
        answered := [{"i": row["id"], "c": row["index"], "answer": row["answer"]} for row in rows if row["answer"]]
    ):
        return 0
    where = texts.c.id == bindparam("i"), texts.c["index"] == bindparam("c")
    return len(answered) - connection.execute(update(texts).where(*where), answered).rowcount
