"""Recent decisions, the operator's labels on them, and the export."""

from collections.abc import Iterator
from functools import partial
from typing import Literal

import orjson
from fastapi import Request, Response
from pydantic import Field

from flinch_core.protocol.http import read_request
from flinch_core.types import Json
from flinch_gateway.api import schemas
from flinch_gateway.api.admin.common import Query, dated, download, find, query
from flinch_gateway.pipeline.recorder import conversation
from flinch_gateway.state import GatewayState
from flinch_gateway.store import decisions, labels, tables


class DecisionsQuery(Query):
    domain: str | None = None
    limit: int = Field(50, ge=1, le=500)
    before: str | None = Field(None, pattern=r"^[0-9]{1,12}\.[0-9]+_[a-z0-9-]+_[0-9]{1,4}$")


class ExportQuery(Query):
    table: Literal["decisions", "feedback", "history", "conversations"] = "decisions"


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
        lines = _conversations(rows) if has_text else map(dated, rows)
        return b"".join(orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE) for line in lines)

    name = query(http, ExportQuery).table
    has_text = name == "conversations"
    table, size = (tables.texts, labels.SAMPLE_PAGE) if has_text else (getattr(tables, name), decisions.PAGE)
    await gateway.store.flush()
    page = partial(gateway.store.database.read, partial(decisions.page, size=size), table)
    return await download(f"flinch-{name}.jsonl", "application/x-ndjson", page, render)


def _conversations(texts: list[Json]) -> Iterator[Json]:
    """As training reads them: those that can be rebuilt exactly, with the right answer if someone gave it."""
    for text in texts:
        if messages := conversation(text):
            yield {"id": text["id"], "messages": messages, "answer": text["answer"]}
