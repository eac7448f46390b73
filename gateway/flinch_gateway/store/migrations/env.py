"""Alembic runs this, inside the transaction that the gateway has opened."""

from alembic import context

context.configure(context.config.attributes["connection"], version_table="flinch_version")
context.run_migrations()
