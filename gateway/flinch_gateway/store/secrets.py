"""Queries on the secrets that sign completion ids."""

from sqlalchemy import Connection, select

from flinch_gateway.store.database import insert
from flinch_gateway.store.tables import secrets


def listed(connection: Connection) -> list[bytes]:
    return [bytes.fromhex(secret) for secret in connection.scalars(select(secrets.c.secret))]


def add(connection: Connection, secret: bytes) -> None:
    connection.execute(insert(connection, secrets).values(secret=secret.hex()).on_conflict_do_nothing())
