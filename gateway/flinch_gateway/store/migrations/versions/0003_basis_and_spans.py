"""Decisions get a basis and their spans. Kept text gets the words of those spans."""

from alembic import op
from sqlalchemy import JSON, Column, Text

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    # Earlier rows are left with no basis, so that a large store opens at once. All their scores were from memory.
    op.add_column("flinch_decisions", Column("basis", Text))
    op.add_column("flinch_decisions", Column("spans", JSON(none_as_null=True)))
    op.add_column("flinch_texts", Column("span_texts", JSON(none_as_null=True)))
