"""A gateway's side of the store, in this process and with no server, and direct reads of the store's tables."""

import asyncio
import time

from sqlalchemy import NullPool, create_engine, text

from flinch_gateway.config.limits import Limits
from flinch_gateway.config.schema import load_config
from flinch_gateway.store import tables
from flinch_gateway.store.database import Database
from flinch_gateway.store.retention import DAY
from flinch_gateway.store.sync import StoreSync
from flinch_gateway.telemetry.metrics import Metrics
from flinch_gateway.thresholds.domains import Thresholds
from flinch_gateway.upstream.pool import EnginePool


def connect(url):
    return create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=NullPool).begin()


def rows(url, table):
    with connect(url) as connection:
        return [dict(row) for row in connection.execute(text(f"SELECT * FROM flinch_{table}")).mappings()]


def ids(url, table):
    return {row["id"] for row in rows(url, table)}


def decision(number, age=0, question="Q", **fields):
    """With its text. It leaves out the columns that may be null."""
    head = {"id": f"id{number}", "index": 0, "time": time.time() - age * DAY}
    blank = {column.name: column.type.python_type() for column in tables.decisions.c if not column.nullable}
    return blank | head | fields, head | {"question": question, "earlier_messages": "", "reply": "R"}


class Process:
    def __init__(self, url, file=None):
        self.file, self.thresholds, self.metrics = file, Thresholds(), Metrics()
        self.reload()
        pool = EnginePool(Limits, lambda: None)
        self.store_sync = StoreSync(
            Database(url), self.thresholds, pool, self.metrics, lambda: self.config.retention, file
        )

    def reload(self):
        self.config = load_config(self.file)
        self.thresholds.configure(self.config.domains)

    def store(self, *decisions):
        for row in decisions:
            self.store_sync.add(*row)
        asyncio.run(self.store_sync.flush())

    def sync(self):
        async def once():
            async with self.store_sync.running():
                pass

        asyncio.run(once())
        return self
