"""The operator's reviews of refusals, and the mistaken ones as training data."""

from functools import partial

import orjson
from fastapi import Request, Response

from flinch_core.protocol.http import read_request
from flinch_core.types import Json
from flinch_gateway.api import schemas
from flinch_gateway.api.admin import common
from flinch_gateway.pipeline.recorder import conversation
from flinch_gateway.state import GatewayState
from flinch_gateway.store import refusals


class Review(schemas.AboutChoice):
    mistaken: bool


class MistakenQuery(common.Query):
    domain: str | None = None


async def review(gateway: GatewayState, http: Request) -> Json:
    given, _ = await read_request(http, Review)
    await gateway.store.flush()
    await gateway.store.database.write(refusals.review, given.id, given.index, given.mistaken)
    return given.model_dump()


async def download(gateway: GatewayState, http: Request) -> Response:
    """For `--harmless`. A conversation that cannot be rebuilt exactly is left out, as it might be another request."""

    def render(rows: list[Json]) -> bytes:
        prompts = ({"prompt": row["question"], "request_messages": conversation(row)} for row in rows)
        return b"".join(orjson.dumps(prompt) + b"\n" for prompt in prompts if prompt["request_messages"])

    name = common.query(http, MistakenQuery).domain
    page = partial(gateway.store.database.read, refusals.mistaken, name and common.find(gateway, name).name)
    return await common.download("flinch-mistaken-refusals.jsonl", "application/x-ndjson", page, render)
