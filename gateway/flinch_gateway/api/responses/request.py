"""The Responses request that the gateway accepts, and the chat request that it stands for."""

from functools import cached_property
from typing import Annotated, ClassVar, Literal

from pydantic import BeforeValidator, ConfigDict, Field

from flinch_core.protocol.openai import MAX_MESSAGES, Lenient, Many
from flinch_core.types import Json
from flinch_gateway.api.field_rule import REFUSED_IN_RESPONSES, RuledRequest
from flinch_gateway.api.responses import tools as tooling
from flinch_gateway.api.responses.input_items import Item
from flinch_gateway.api.responses.tools import AllowedTools, HostedTool, NamedTool, Offered, ToolChoice, ToolMode, Tools
from flinch_gateway.api.responses.unions import by_type, string_or

# vLLM's own fields, which mean here what they mean in chat. They are validated there.
AS_IN_CHAT = frozenset(
    {
        *("top_k", "min_p", "seed", "logit_bias", "presence_penalty", "frequency_penalty", "repetition_penalty"),
        *("stop", "stop_token_ids", "ignore_eos", "min_tokens", "include_stop_str_in_output", "structured_outputs"),
        *("skip_special_tokens", "spaces_between_special_tokens", "cache_salt", "session_id"),
        *("include_reasoning", "thinking_token_budget", "chat_template_kwargs"),
    }
)

_OrNone = BeforeValidator(lambda value: value or None)
_ChoiceObject = Annotated[AllowedTools | NamedTool, by_type(AllowedTools, other=NamedTool)]


class PlainFormat(Lenient):
    type: Literal["text", "json_object"]


class SchemaFormat(Lenient):
    model_config = ConfigDict(serialize_by_alias=True)

    type: Literal["json_schema"]
    name: str
    schema_: Json = Field(alias="schema")
    description: str | None = None
    strict: bool | None = None


class TextOptions(Lenient):
    format: Annotated[Annotated[PlainFormat | SchemaFormat, by_type(PlainFormat, SchemaFormat)] | None, _OrNone] = None


class ReasoningOptions(Lenient):
    effort: Annotated[str | None, _OrNone] = None
    summary: Annotated[str | None, _OrNone] = None


class ResponsesRequest(RuledRequest):
    refused: ClassVar = REFUSED_IN_RESPONSES
    input_field: ClassVar = "input"

    input: Annotated[str | list[Item], string_or(Annotated[Many[Item], Field(max_length=MAX_MESSAGES)])]
    instructions: str | None = None
    stream: bool | None = None
    max_output_tokens: int | None = Field(None, ge=1, lt=2**31)
    temperature: float | None = Field(None, ge=0, le=2)
    top_p: float | None = Field(None, gt=0, le=1)
    top_logprobs: int | None = Field(None, ge=-1, lt=2**31)
    include: Many[str] | None = None
    text: TextOptions | None = None
    reasoning: ReasoningOptions | None = None
    tools: Tools | None = None
    tool_choice: Annotated[ToolChoice, string_or(_ChoiceObject, ToolMode)] | None = None
    parallel_tool_calls: bool | None = None
    user: str | None = None

    # A response only repeats these.
    metadata: Json | None = None
    store: bool | None = None
    safety_identifier: str | None = None
    prompt_cache_key: str | None = None
    prompt_cache_retention: str | None = None

    @cached_property
    def offered(self) -> dict[str, Offered]:
        return tooling.offered(self.tools or [])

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
        if (self.top_logprobs or 0) > 0 or "message.output_text.logprobs" in (self.include or []):
            body |= {"logprobs": True, "top_logprobs": self.top_logprobs}
        if isinstance(form := self._format, SchemaFormat):
            schema = form.model_dump(exclude={"type"}, exclude_none=True)
            body["response_format"] = {"type": form.type, form.type: schema}
        elif form.type != "text":
            body["response_format"] = form.model_dump()
        if tools := tooling.to_chat(self.offered, self.tool_choice):
            body |= tools | {"parallel_tool_calls": self.parallel_tool_calls}
        return {name: value for name, value in body.items() if value is not None}

    def settings(self) -> Json:
        """The fields that a response repeats from its request."""
        sent = self.model_dump(exclude={"input", "stream", "include", "tools"})
        return sent | {
            "text": {"format": self._format.model_dump()},
            "tools": [tool.model_dump() for tool in self.tools or () if not isinstance(tool, HostedTool)],
            "tool_choice": sent["tool_choice"] or "auto",
            "parallel_tool_calls": self.parallel_tool_calls is not False,
            "metadata": self.metadata or {},
            "previous_response_id": None,
            "conversation": None,
            "truncation": "disabled",
            "background": False,
            "store": False,
        }

    @property
    def _format(self) -> PlainFormat | SchemaFormat:
        return self.text.format if self.text and self.text.format else PlainFormat(type="text")
