"""The store remembers config values and expired audit answers. Decisions get a category and a crisis flag."""

import time

from alembic import op
from sqlalchemy import Boolean, Column, Double, Integer, Text, exists, select, table

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("flinch_decisions", Column("category", Text))
    op.add_column("flinch_decisions", Column("crisis", Boolean))
    op.create_table(
        "flinch_expired_audits", Column("domain", Text, primary_key=True), Column("unlabelled", Integer, nullable=False)
    )
    configs = op.create_table(
        "flinch_configs",
        Column("name", Text, primary_key=True),
        Column("value", Text, primary_key=True),
        Column("time", Double, nullable=False),
    )
    # Revision 0001 did not record the config that its rows were written under.
    used = (table(f"flinch_{name}") for name in ("decisions", "texts", "feedback", "history"))
    if any(op.get_bind().scalar(select(exists().select_from(rows))) for rows in used):
        op.bulk_insert(configs, [{"name": "unrecorded_until", "value": "", "time": time.time()}])
