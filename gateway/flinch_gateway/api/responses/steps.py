"""Reads a Responses request in short steps, since its items are slow to validate and there can be thousands."""

from collections.abc import Awaitable, Callable
from typing import Any

from pydantic import TypeAdapter, ValidationError

from flinch_core.errors import ApiError
from flinch_core.protocol.http import invalid, validate
from flinch_core.protocol.openai import MAX_MESSAGES
from flinch_core.types import Json
from flinch_gateway.api.responses.input_items import Item, add_item
from flinch_gateway.api.responses.request import ResponsesRequest
from flinch_gateway.api.schemas import ChatCompletionRequest

Turn = Callable[[], Awaitable[None]]

_ITEM: TypeAdapter[Item] = TypeAdapter(Item)


async def read(fields: Json, turn: Turn) -> tuple[ResponsesRequest, ChatCompletionRequest, Json]:
    """The request without its items, and the chat request that it stands for, both validated and as JSON."""
    if isinstance(items := fields.get("input"), list):
        request = validate(ResponsesRequest, fields | {"input": []})
        messages = await _messages(items, turn)
    else:
        request = validate(ResponsesRequest, fields)
        messages = [{"role": "user", "content": request.input}]
    await turn()
    chat = request.to_chat(messages)
    await turn()
    validated = validate(ChatCompletionRequest, chat)
    await turn()
    return request, validated, chat


async def _messages(items: list[Any], turn: Turn) -> list[Json]:
    if len(items) > MAX_MESSAGES:
        raise ApiError(400, f"input: may hold at most {MAX_MESSAGES} items", param="input")
    messages: list[Json] = []
    for index, item in enumerate(items):
        await turn()
        try:
            add_item(messages, _ITEM.validate_python(item, strict=True))
        except ValidationError as error:
            raise invalid(error, "input", index) from None
    if not messages:
        raise ApiError(400, "input: must hold at least one message", param="input")
    return messages
