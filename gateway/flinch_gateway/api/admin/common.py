"""What the admin routes have in common."""

from collections.abc import AsyncIterator, Awaitable, Callable
from datetime import UTC, datetime

from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, ConfigDict

from flinch_core.errors import ApiError
from flinch_core.protocol.http import validate
from flinch_core.types import Json
from flinch_gateway.state import GatewayState
from flinch_gateway.thresholds.domains import DomainThreshold


class Query(BaseModel):
    model_config = ConfigDict(extra="forbid")


def query[Model: BaseModel](http: Request, schema: type[Model]) -> Model:
    for name in http.query_params:
        if name not in schema.model_fields:
            raise ApiError(
                400, f"{name[:64]}: is not supported. Use {', '.join(schema.model_fields)}.", param=name[:64]
            )
        if len(http.query_params.getlist(name)) > 1:
            raise ApiError(400, f"{name}: give it only once.", param=name)
    return validate(schema, {name: value for name, value in http.query_params.items() if value})


def find(gateway: GatewayState, name: str) -> DomainThreshold:
    if dial := gateway.thresholds.domains.get(name):
        return dial
    message = f"There is no domain {name[:64]!r}. The domains are {', '.join(gateway.thresholds.domains)}."
    raise ApiError(404, message, code="domain_not_found")


def iso(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def dated(row: Json) -> Json:
    return row | {"time": iso(row["time"])}


async def download(
    name: str,
    media_type: str,
    page: Callable[[Json | None], Awaitable[list[Json]]],
    render: Callable[[list[Json]], bytes],
    head: bytes = b"",
) -> Response:
    """A file, a page at a time. If the store fails midway the connection is cut, so it cannot pass for whole."""

    async def body(rows: list[Json]) -> AsyncIterator[bytes]:
        yield head
        while rows:
            yield render(rows)
            rows = await page(rows[-1])

    headers = {"content-disposition": f'attachment; filename="{name}"', "cache-control": "no-store"}
    return StreamingResponse(body(await page(None)), headers=headers, media_type=media_type)
