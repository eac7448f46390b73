"""Decisions get a basis and their spans. Kept text gets the words of those spans. The overview gets an index."""

from alembic import op
from sqlalchemy import JSON, Column, Text

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    # Earlier rows are left with no basis, so that none is rewritten. All their scores were from memory.
    op.add_column("flinch_decisions", Column("basis", Text))
    op.add_column("flinch_decisions", Column("spans", JSON(none_as_null=True)))
    op.add_column("flinch_texts", Column("span_texts", JSON(none_as_null=True)))
    outcome = ["enforced", "action", "reason", "domain", "time", "crisis", "basis"]
    op.create_index("ix_flinch_decisions_outcome", "flinch_decisions", outcome)
