"""A Responses request's tools, and the chat functions that the model is shown for them, named as vLLM names them."""

from contextlib import suppress
from typing import Annotated, Any, Literal, NamedTuple

import orjson
from pydantic import BeforeValidator, Field

from flinch_core.errors import ApiError
from flinch_core.protocol.openai import Lenient, Many
from flinch_core.types import Json
from flinch_gateway.api.responses.unions import by_type

MAX_TOOLS = 2048
CUSTOM_INPUT = "input"  # a custom tool takes free text, so it is shown as a function with this one argument

_CUSTOM_PARAMETERS = {
    "type": "object",
    "properties": {CUSTOM_INPUT: {"type": "string", "description": "The text payload for this tool."}},
    "required": [CUSTOM_INPUT],
    "additionalProperties": False,
}


class FunctionTool(Lenient):
    type: Literal["function"]
    name: str
    description: str | None = None
    parameters: Json | None = None
    strict: bool | None = None

    def function(self) -> Json:
        return self.model_dump(exclude={"type"}, exclude_none=True)


class CustomTool(Lenient):
    type: Literal["custom"]
    name: str
    description: str | None = None
    format: dict[str, str] | None = None

    def function(self) -> Json:
        paragraphs = [self.description]
        if self.format and (grammar := self.format.get("definition")):
            syntax = self.format.get("syntax")
            paragraphs.append(f"The `{CUSTOM_INPUT}` argument must match this {syntax} grammar:\n{grammar}")
        return {"description": "\n\n".join(filter(None, paragraphs)), "parameters": _CUSTOM_PARAMETERS}


class Namespace(Lenient):
    type: Literal["namespace"]
    name: str
    description: str | None = None
    tools: Many[Annotated[FunctionTool | CustomTool, by_type(FunctionTool, CustomTool)]]


class HostedTool(Lenient):
    """Any other, such as `web_search`. Nothing here could run it, so the model is not told of it."""

    type: str


def _within_the_limit(tools: Any) -> Any:
    if isinstance(tools, list):
        members = (tool.get("tools") for tool in tools[:MAX_TOOLS] if isinstance(tool, dict))
        if len(tools) + sum(len(each) for each in members if isinstance(each, list)) > MAX_TOOLS:
            raise ValueError(f"may hold at most {MAX_TOOLS} items, with those in namespaces")
    return tools


Tool = Annotated[
    FunctionTool | CustomTool | Namespace | HostedTool, by_type(FunctionTool, CustomTool, Namespace, other=HostedTool)
]
Tools = Annotated[Many[Tool], BeforeValidator(_within_the_limit)]


class NamedTool(Lenient):
    type: str = "function"
    name: str | None = None
    namespace: str | None = None


class AllowedTools(Lenient):
    type: Literal["allowed_tools"]
    mode: Literal["auto", "required"] = "auto"
    tools: Many[NamedTool] = Field(max_length=MAX_TOOLS)


ToolMode = Literal["none", "auto", "required"]
ToolChoice = ToolMode | AllowedTools | NamedTool


class Offered(NamedTuple):
    tool: FunctionTool | CustomTool
    namespace: str | None


def flat_name(name: str, namespace: str | None) -> str:
    return f"{namespace}__{name}" if namespace else name


def offered(tools: list[Tool]) -> dict[str, Offered]:
    """By the name under which the model calls each. A later definition of a tool replaces an earlier one."""
    found: dict[str, Offered] = {}
    for tool in tools:
        if isinstance(tool, HostedTool):
            continue
        namespace, members = (tool.name, tool.tools) if isinstance(tool, Namespace) else (None, [tool])
        for member in members:
            name = flat_name(member.name, namespace)
            if name in found and found[name].namespace != namespace:
                raise ApiError(400, f"tools: two tools would both be called {name[:200]!r}.", param="tools")
            found[name] = Offered(member, namespace)
    return found


def to_chat(tools: dict[str, Offered], choice: ToolChoice | None) -> Json:
    """The `tools` and `tool_choice` of a chat request."""
    names = list(tools)
    if isinstance(choice, AllowedTools):
        allowed = {flat_name(tool.name or "", tool.namespace) for tool in choice.tools}
        names = [name for name in names if allowed & {name, tools[name].tool.name, tools[name].namespace}]
        choice = choice.mode
    chosen = _forced(choice, tools) if isinstance(choice, NamedTool) else choice
    if not names:
        if chosen == "required":
            raise _bad_choice("requires a call, but there is no function or custom tool")
        return {}
    functions = [{"type": "function", "function": tools[name].tool.function() | {"name": name}} for name in names]
    return {"tools": functions, "tool_choice": chosen}


def custom_arguments(text: str) -> str:
    return orjson.dumps({CUSTOM_INPUT: text}).decode()


def custom_input(arguments: str) -> str:
    """A model may also write the text bare."""
    with suppress(orjson.JSONDecodeError, KeyError, TypeError):
        if isinstance(text := orjson.loads(arguments)[CUSTOM_INPUT], str):
            return text
    return arguments


def _forced(choice: NamedTool, tools: dict[str, Offered]) -> Json:
    if choice.type not in ("function", "custom"):
        raise _bad_choice(f"is not supported, since it forces {choice.type[:64]!r}, a tool that is not served here")
    wanted = flat_name(choice.name or "", choice.namespace)
    names = [wanted] if wanted in tools else [name for name in tools if tools[name].tool.name == wanted]
    if len(names) != 1:
        raise _bad_choice(f"{wanted[:200]!r} must be the name of exactly one of the tools")
    return {"type": "function", "function": {"name": names[0]}}


def _bad_choice(problem: str) -> ApiError:
    return ApiError(400, f"tool_choice: {problem}.", param="tool_choice")
