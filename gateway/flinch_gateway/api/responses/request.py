"""The Responses request that the gateway accepts, and the chat request that it stands for."""

from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from flinch_core.protocol.openai import MAX_MESSAGES, Many, Strict
from flinch_core.types import Json
from flinch_gateway.api.responses.input_items import Item
from flinch_gateway.api.responses.unions import by_type, string_or

MAX_TOOLS = 2048

ToolMode = Literal["none", "auto", "required"]


class Options(Strict):
    model_config = ConfigDict(serialize_by_alias=True)

    def nested(self, kind: str) -> Json:
        """Chat puts under a key named for the type what Responses puts beside the type."""
        return {"type": kind, kind: self.model_dump(exclude={"type"}, exclude_none=True)}


class NamedFunction(Options):
    type: Literal["function"]
    name: str


class FunctionTool(NamedFunction):
    description: str | None = None
    parameters: Json | None = None
    strict: bool | None = None


class PlainFormat(Options):
    type: Literal["text", "json_object"]


class SchemaFormat(Options):
    type: Literal["json_schema"]
    name: str
    schema_: Json = Field(alias="schema")
    description: str | None = None
    strict: bool | None = None


class TextOptions(Options):
    format: Annotated[PlainFormat | SchemaFormat, by_type(PlainFormat, SchemaFormat)] | None = None
    verbosity: Literal["medium"] | None = None


class ReasoningOptions(Options):
    effort: str | None = None
    summary: Literal["auto", "concise", "detailed"] | None = None


class EventOptions(Options):
    include_obfuscation: bool | None = None


class ResponsesRequest(Options):
    model: str
    input: Annotated[str | list[Item], string_or(Annotated[Many[Item], Field(max_length=MAX_MESSAGES)])]
    instructions: str | None = None
    stream: bool | None = None
    max_output_tokens: int | None = Field(None, ge=1, lt=2**31)
    temperature: float | None = Field(None, ge=0, le=2)
    top_p: float | None = Field(None, gt=0, le=1)
    top_logprobs: int | None = Field(None, ge=0, le=20)
    include: Many[Literal["message.output_text.logprobs", "reasoning.encrypted_content"]] | None = None
    text: TextOptions | None = None
    reasoning: ReasoningOptions | None = None
    tools: Many[FunctionTool] | None = Field(None, max_length=MAX_TOOLS)
    tool_choice: Annotated[ToolMode | NamedFunction, string_or(NamedFunction, ToolMode)] | None = None
    parallel_tool_calls: bool | None = None
    user: str | None = None

    # Some clients spell out the defaults of features that they do not use.
    previous_response_id: None = None
    conversation: None = None
    background: Literal[False] | None = None
    truncation: Literal["disabled"] | None = None

    # For OpenAI's own bookkeeping. They do not bear on the reply.
    metadata: dict[str, str] | None = None
    store: bool | None = None
    service_tier: str | None = None
    safety_identifier: str | None = None
    prompt_cache_key: str | None = None
    prompt_cache_retention: str | None = None
    stream_options: EventOptions | None = None

    @field_validator("previous_response_id", "conversation", "background", mode="before")
    @classmethod
    def _is_stateless(cls, value: Any) -> Any:
        if value:
            raise ValueError("is not supported, since no response is stored. Send the whole conversation as input.")
        return value

    @model_validator(mode="after")
    def _has_the_tool_it_requires(self) -> Self:
        if not self.tools and self.tool_choice not in (None, "none", "auto"):
            raise ValueError("tool_choice: requires a call, but there are no tools")
        return self

    def to_chat(self, turns: list[Json]) -> Json:
        """`turns` are the messages that its input stands for."""
        system = [{"role": "system", "content": self.instructions}] if self.instructions else []
        body: Json = {
            "model": self.model,
            "messages": system + turns,
            "max_completion_tokens": self.max_output_tokens,
            "temperature": self.temperature,
            "top_p": self.top_p,
            "reasoning_effort": self.reasoning.effort if self.reasoning else None,
            "user": self.user,
        }
        if self.stream:
            body |= {"stream": True, "stream_options": {"include_usage": True}}
        if self.top_logprobs or "message.output_text.logprobs" in (self.include or []):
            body |= {"logprobs": True, "top_logprobs": self.top_logprobs}
        if isinstance(form := self._format, SchemaFormat):
            body["response_format"] = form.nested(form.type)
        elif form.type != "text":
            body["response_format"] = form.model_dump()
        if self.tools:
            choice = self.tool_choice
            body["tools"] = [tool.nested(tool.type) for tool in self.tools]
            body["tool_choice"] = choice.nested(choice.type) if isinstance(choice, NamedFunction) else choice
            body["parallel_tool_calls"] = self.parallel_tool_calls
        return {name: value for name, value in body.items() if value is not None}

    def settings(self) -> Json:
        """The fields that a response repeats from its request."""
        sent = self.model_dump(exclude={"input", "stream", "stream_options", "include", "service_tier"})
        return sent | {
            "text": {"format": self._format.model_dump()},
            "tools": sent["tools"] or [],
            "tool_choice": sent["tool_choice"] or "auto",
            "parallel_tool_calls": self.parallel_tool_calls is not False,
            "metadata": self.metadata or {},
            "truncation": "disabled",
            "background": False,
            "store": False,
        }

    @property
    def _format(self) -> PlainFormat | SchemaFormat:
        return self.text.format if self.text and self.text.format else PlainFormat(type="text")
