"""An index from which the console's overview is counted."""

from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    columns = ["enforced", "action", "reason", "domain", "time", "crisis"]
    op.create_index("ix_flinch_decisions_outcome", "flinch_decisions", columns)
