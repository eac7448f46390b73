"""The first tables."""

from typing import Any

from alembic import op
from sqlalchemy import JSON, Boolean, Column, Double, Integer, Text, text

revision = "0001"
down_revision = None


def upgrade() -> None:
    choice = {"id": Text, "index": Integer}
    _create(
        "decisions",
        choice,
        {"time": Double, "threshold": Double, "tokens": Integer}
        | dict.fromkeys(("model", "domain", "action", "reason"), Text)
        | dict.fromkeys(("reprompted", "enforced", "audit"), Boolean),
        dict.fromkeys(("key", "bundle", "kind"), Text) | dict.fromkeys(("confidence", "score", "harm"), Double),
    )
    required = {"time": Double, "question": Text, "earlier_messages": Text}
    _create("texts", choice, required, {"reply": Text, "answer": Text})
    _create("feedback", choice | {"source": Text}, {"time": Double, "correct": Boolean, "counted": Boolean}, {})
    edit = {"domain": Text, "version": Integer}
    _create("history", edit, {"time": Double, "change": Text}, {"setting": JSON, "note": Text})
    origin = dict.fromkeys(("domain", "stamp", "bundle"), Text)
    _create("adaptations", origin, {"threshold": Double, "labels": Integer}, {})
    _create("secrets", {"secret": Text}, {}, {})

    for table, column in ("decisions", "time"), ("texts", "time"), ("feedback", "time"), ("feedback", "counted"):
        op.create_index(f"ix_flinch_{table}_{column}", f"flinch_{table}", [column])
    op.create_index("ix_flinch_decisions_domain", "flinch_decisions", ["domain", "time"])
    scored = text("score IS NOT NULL")
    op.create_index(
        "ix_flinch_decisions_scored",
        "flinch_decisions",
        ["domain", "bundle", "time"],
        sqlite_where=scored,
        postgresql_where=scored,
    )


def _create(table: str, key: dict[str, Any], required: dict[str, Any], optional: dict[str, Any]) -> None:
    kinds = key | required | optional
    columns = (Column(name, kind, primary_key=name in key, nullable=name in optional) for name, kind in kinds.items())
    op.create_table(f"flinch_{table}", *columns)
