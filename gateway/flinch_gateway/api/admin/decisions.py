"""Finding decisions, the operator's labels on them, and the export."""

from collections.abc import Iterator
from functools import partial
from typing import Annotated, Literal, get_args

import orjson
from fastapi import Request, Response
from pydantic import AwareDatetime, Field, StringConstraints

from flinch_core.gating.policy import Action, Reason
from flinch_core.heads.category import CATEGORIES
from flinch_core.protocol.http import read_request
from flinch_core.text.conversation import Basis
from flinch_core.types import Json
from flinch_gateway.api import schemas
from flinch_gateway.api.admin.common import Query, dated, download, find, query
from flinch_gateway.pipeline.recorder import conversation
from flinch_gateway.state import GatewayState
from flinch_gateway.store import decisions, labels, tables

_KNOWN = {"action": get_args(Action), "reason": get_args(Reason), "category": CATEGORIES}
_Name = Annotated[str, StringConstraints(strip_whitespace=True, max_length=200, pattern=r"^[^\x00]*$")]


class DecisionsQuery(Query):
    domain: str | None = None
    action: Action | None = None
    reason: Reason | None = None
    basis: Basis | None = None
    id: _Name | None = None
    category: Literal[*CATEGORIES] | None = None  # type: ignore[valid-type]
    key: _Name | None = None
    model: _Name | None = None
    crisis: bool | None = None
    enforced: bool | None = None
    since: AwareDatetime | None = None
    until: AwareDatetime | None = None
    limit: int = Field(50, ge=1, le=500)
    before: str | None = Field(None, pattern=r"^[0-9]{1,12}\.[0-9]+_[a-z0-9-]+_[0-9]{1,4}$")


class ExportQuery(Query):
    table: Literal["decisions", "feedback", "history", "conversations"] = "decisions"


async def latest(gateway: GatewayState, http: Request) -> Json:
    asked, before = query(http, DecisionsQuery), None
    if asked.before:
        time, id, index = asked.before.split("_")
        before = float(time), id, int(index)
    if asked.domain:
        find(gateway, asked.domain)
    equal = asked.model_dump(exclude={"since", "until", "limit", "before"}, exclude_none=True)
    wanted = decisions.Filter(equal, *(time.timestamp() if time else None for time in (asked.since, asked.until)))
    await gateway.store.flush()
    rows = await gateway.store.database.read(decisions.latest, wanted, before, asked.limit)
    cursor = "{time!r}_{id}_{index}".format_map(rows[-1]) if len(rows) == asked.limit else None
    return {"decisions": list(map(dated, rows)), "next": cursor, "known": _KNOWN}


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
