"""Reads a Responses request in short steps, since its items are slow to validate and there can be thousands."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

from pydantic import TypeAdapter, ValidationError

from flinch_core.chat import MAX_MESSAGES
from flinch_core.contract import Json
from flinch_core.web import validate
from flinch_gateway.responses.items import Item
from flinch_gateway.responses.request import ResponsesRequest
from flinch_gateway.schema import Chat

_ITEM: TypeAdapter[Item] = TypeAdapter(Item)


async def read(fields: Json, turn: Callable[[], Awaitable[None]]) -> tuple[ResponsesRequest, Chat, Json]:
    """The request, and the chat request that it stands for, both validated and as JSON. It uses up `fields`."""
    if isinstance(items := fields.get("input"), list):
        with suppress(ValidationError):  # the whole request's validation stops at the same item, and says where it is
            for index, item in enumerate(items[: MAX_MESSAGES + 1]):
                await turn()
                items[index] = _ITEM.validate_python(item, strict=True)
    await turn()
    request = validate(ResponsesRequest, fields)
    await turn()
    chat = request.to_chat()
    await turn()
    return request, validate(Chat, chat), chat
