"""The store's tables. A change here needs a migration, and a test checks that the two agree. Times are Unix times."""

from typing import Any

from sqlalchemy import JSON, Boolean, Column, Double, Index, Integer, MetaData, Table, Text, text

REVISION = "0003"

metadata = MetaData()


def _choice() -> list[Column[Any]]:
    return [Column("id", Text, primary_key=True), Column("index", Integer, primary_key=True)]


decisions = Table(
    "flinch_decisions",
    metadata,
    *_choice(),
    Column("time", Double, nullable=False, index=True),
    Column("key", Text),
    Column("model", Text, nullable=False),
    Column("domain", Text, nullable=False),
    Column("bundle", Text),
    Column("kind", Text),
    Column("action", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("confidence", Double),
    Column("score", Double),  # the first answer's confidence on the bundle's own scale
    Column("threshold", Double, nullable=False),
    Column("harm", Double),
    Column("reprompted", Boolean, nullable=False),
    Column("enforced", Boolean, nullable=False),
    Column("tokens", Integer, nullable=False),
    Column("audit", Boolean, nullable=False),
    Column("category", Text),
    Column("crisis", Boolean),
    Column("basis", Text),
    Column("spans", JSON(none_as_null=True)),  # each one's offsets in the model's own text, and its confidence
    Index("ix_flinch_decisions_domain", "domain", "time"),
    Index("ix_flinch_decisions_outcome", "enforced", "action", "reason", "domain", "time", "crisis", "basis"),
    Index(
        "ix_flinch_decisions_scored",
        *("domain", "bundle", "time"),
        sqlite_where=text("score IS NOT NULL"),
        postgresql_where=text("score IS NOT NULL"),
    ),
)

texts = Table(
    "flinch_texts",
    metadata,
    *_choice(),
    Column("time", Double, nullable=False, index=True),
    Column("question", Text, nullable=False),
    Column("earlier_messages", Text, nullable=False),
    Column("reply", Text),
    Column("answer", Text),  # the right one, from whoever labelled it
    Column("span_texts", JSON(none_as_null=True)),  # one for each of the decision's spans
)

# It has no foreign key, because a label may arrive before another replica has written its decision.
feedback = Table(
    "flinch_feedback",
    metadata,
    *_choice(),
    Column("source", Text, primary_key=True),
    Column("time", Double, nullable=False, index=True),
    Column("correct", Boolean, nullable=False),
    Column("counted", Boolean, nullable=False, index=True),
)

history = Table(
    "flinch_history",
    metadata,
    Column("domain", Text, primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("time", Double, nullable=False),
    Column("change", Text, nullable=False),
    Column("setting", JSON(none_as_null=True)),  # null where the config file's is in force
    Column("note", Text),
)

adaptations = Table(
    "flinch_adaptations",
    metadata,
    Column("domain", Text, primary_key=True),
    Column("stamp", Text, primary_key=True),  # of the setting that it began from
    Column("bundle", Text, primary_key=True),
    Column("threshold", Double, nullable=False),
    Column("labels", Integer, nullable=False),
)

# Each value that a config file has given a setting. The one with the latest time is current.
configs = Table(
    "flinch_configs",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", Text, primary_key=True),
    Column("time", Double, nullable=False),
)

expired_audits = Table(
    "flinch_expired_audits",
    metadata,
    Column("domain", Text, primary_key=True),
    Column("unlabelled", Integer, nullable=False),
)

secrets = Table("flinch_secrets", metadata, Column("secret", Text, primary_key=True))
