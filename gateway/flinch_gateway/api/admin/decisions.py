"""Recent decisions, the operator's labels on them, and the export."""

from functools import partial
from typing import Literal

import orjson
from fastapi import Request, Response
from pydantic import Field

from flinch_core.protocol.http import read_request
from flinch_core.types import Json
from flinch_gateway.api import schemas
from flinch_gateway.api.admin.common import Query, dated, download, find, query
from flinch_gateway.state import GatewayState
from flinch_gateway.store import decisions, labels, tables


class DecisionsQuery(Query):
    domain: str | None = None
    limit: int = Field(50, ge=1, le=500)
    before: str | None = Field(None, pattern=r"^[0-9]{1,12}\.[0-9]+_[a-z0-9-]+_[0-9]{1,4}$")


class ExportQuery(Query):
    table: Literal["decisions", "feedback", "history"] = "decisions"


async def latest(gateway: GatewayState, http: Request) -> Json:
    asked, before = query(http, DecisionsQuery), None
    if asked.before:
        time, id, index = asked.before.split("_")
        before = float(time), id, int(index)
    domain = asked.domain and find(gateway, asked.domain).name
    await gateway.store.flush()
    rows = await gateway.store.database.read(decisions.latest, domain, before, asked.limit)
    cursor = "{time!r}_{id}_{index}".format_map(rows[-1]) if len(rows) == asked.limit else None
    return {"decisions": list(map(dated, rows)), "next": cursor}


async def label(gateway: GatewayState, http: Request) -> Json:
    given = (await read_request(http, schemas.Feedback))[0].model_dump()
    await gateway.store.flush()
    await gateway.store.database.write(labels.put_for_decision, given)
    await gateway.store.after_labels()
    return given | {"source": "operator"}


async def export(gateway: GatewayState, http: Request) -> Response:
    def render(rows: list[Json]) -> bytes:
        return b"".join(orjson.dumps(dated(row), option=orjson.OPT_APPEND_NEWLINE) for row in rows)

    name = query(http, ExportQuery).table
    await gateway.store.flush()
    page = partial(gateway.store.database.read, decisions.page, getattr(tables, name))
    return await download(f"flinch-{name}.jsonl", "application/x-ndjson", page, render)
