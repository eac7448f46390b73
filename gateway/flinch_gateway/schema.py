"""The chat request that the gateway accepts. A parameter reaches the engine only if it is listed here."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from flinch_core.chat import ChatRequest
from flinch_core.contract import Json


class ResponseFormat(BaseModel):
    model_config = ConfigDict(extra="allow", strict=True)

    type: Literal["text", "json_object", "json_schema"]


class GatewayRequest(ChatRequest):
    """Left out on purpose: what reshapes the prompt, moves row 0, echoes text or returns no rows."""

    logprobs: bool | None = None
    top_logprobs: int | None = Field(None, ge=0, le=20)
    logit_bias: dict[str, float] | None = None
    response_format: ResponseFormat | None = None
    tools: list[Json] | None = None
    tool_choice: Any = None
    parallel_tool_calls: bool | None = None
    reasoning_effort: str | None = None

    # For OpenAI's own bookkeeping. Clients send them by default, and they do not bear on the reply.
    metadata: Json | None = None
    store: bool | None = None
    service_tier: str | None = None
    safety_identifier: str | None = None
    prompt_cache_key: str | None = None

    @property
    def wants_json(self) -> bool:
        return self.response_format is not None and self.response_format.type != "text"


NOT_FORWARDED = frozenset({"metadata", "store", "service_tier", "safety_identifier", "prompt_cache_key"})
