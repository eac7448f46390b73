"""Reads a Responses request in short steps, since its items are slow to validate and there can be thousands."""

from collections.abc import Awaitable, Callable
from typing import Any

from pydantic import TypeAdapter, ValidationError

from flinch_core.errors import ApiError
from flinch_core.protocol.http import invalid, validate
from flinch_core.protocol.openai import MAX_MESSAGES
from flinch_core.types import Json
from flinch_gateway.api.responses.input_items import Item, add_item, is_reference
from flinch_gateway.api.responses.request import AS_IN_CHAT, ResponsesRequest
from flinch_gateway.api.schemas import ChatCompletionRequest

Turn = Callable[[], Awaitable[None]]

_ITEM: TypeAdapter[Item] = TypeAdapter(Item)


async def read(fields: Json, turn: Turn) -> tuple[ResponsesRequest, ChatCompletionRequest, Json]:
    """The request without its items, and the chat request that it stands for, both validated and as JSON."""
    if isinstance(items := fields.get("input"), list):
        if len(items) > MAX_MESSAGES:
            raise ApiError(400, f"input: may hold at most {MAX_MESSAGES} items", param="input")
        request = validate(ResponsesRequest, fields | {"input": [], "tools": _all_tools(fields.get("tools"), items)})
        messages = await _messages(items, turn)
    else:
        request = validate(ResponsesRequest, fields)
        messages = [{"role": "user", "content": request.input}]
    await turn()
    chat = request.to_chat(messages) | {name: fields[name] for name in fields.keys() & AS_IN_CHAT}
    if not chat["messages"]:
        raise ApiError(400, "input: must hold at least one message", param="input")
    await turn()
    validated = validate(ChatCompletionRequest, chat)
    await turn()
    return request, validated, chat


def _all_tools(tools: Any, items: list[Any]) -> Any:
    """Codex declares some of its tools in items of the input."""
    declaring = (item for item in items if isinstance(item, dict) and item.get("type") == "additional_tools")
    added = [tool for item in declaring if isinstance(item.get("tools"), list) for tool in item["tools"]]
    return [*(tools or ()), *added] if added and isinstance(tools, list | None) else tools


async def _messages(items: list[Any], turn: Turn) -> list[Json]:
    messages: list[Json] = []
    for index, item in enumerate(items):
        await turn()
        if is_reference(item):
            problem = "an item_reference cannot be followed, since no response is stored"
            advice = "Send store: false, so that the client sends each item whole"
            raise ApiError(400, f"input[{index}]: {problem}. {advice}.", param=f"input[{index}]")
        try:
            add_item(messages, _ITEM.validate_python(item, strict=True))
        except ValidationError as error:
            raise invalid(error, "input", index) from None
    return messages
