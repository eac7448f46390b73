"""The requests that the embedded engine takes. What it cannot do is refused by name."""

import datetime
from typing import Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from flinch_core.errors import ApiError
from flinch_core.protocol.contract import DATE_ARG, STOP_ARG, TAP_ARG, TapMode
from flinch_core.protocol.openai import ChatRequest, Sampling
from flinch_core.types import Json

MAX_PROMPTS = 64


# vLLM's defaults, and other values that ask for nothing.
_NEUTRAL: dict[str, tuple[Any, ...]] = {
    "logit_bias": ({},),
    "response_format": ({"type": "text"},),
    "min_tokens": (0,),
    "include_stop_str_in_output": (False,),
    "skip_special_tokens": (True,),
    "spaces_between_special_tokens": (True,),
    "return_token_ids": (False,),
    "return_tokens_as_token_ids": (False,),
    "return_weight_versions": (False,),
    "routed_experts_prompt_start": (0,),
    "thinking_token_budget": (-1,),
}
_NO_EFFECT = ("session_id", "stream_interval", "length_penalty", "truncation_side")  # on what this engine writes


class TapArguments(BaseModel):
    model_config = ConfigDict(extra="forbid")

    tap: TapMode | None = Field(None, alias=TAP_ARG)
    date: datetime.date | None = Field(None, alias=DATE_ARG)
    stop_at_harm: float | None = Field(None, alias=STOP_ARG, gt=0, lt=1)


class EmbeddedRequest(Sampling):
    neutral: ClassVar[dict[str, tuple[Any, ...]]]  # many clients send these by default

    model: str
    ignore_eos: bool = False
    vllm_xargs: TapArguments = TapArguments()

    @model_validator(mode="before")
    @classmethod
    def _refuse_what_needs_vllm(cls, fields: Json) -> Json:
        for name, value in fields.items():
            is_served = name in cls.model_fields or name in _NO_EFFECT
            if not is_served and value is not None and value not in cls.neutral.get(name, ()):
                raise _needs_vllm(name, "this")
        return {name: value for name, value in fields.items() if name in cls.model_fields and value is not None}

    @property
    def tap(self) -> TapMode | None:
        return self.vllm_xargs.tap


class EmbeddedChat(EmbeddedRequest, ChatRequest):
    neutral: ClassVar = _NEUTRAL | {
        "logprobs": (False,),
        "top_logprobs": (0,),
        "tool_choice": ("none", "auto"),
        "parallel_tool_calls": (True, False),
        "include_reasoning": (True,),
        "return_prompt_text": (False,),
    }

    model: str
    tools: list[Any] | None = None  # never shown to the model. Front ends offer some in every chat, and force none
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"] | None = None
    chat_template_kwargs: Json = {}  # noqa: RUF012 (pydantic copies defaults)

    @property
    def template_kwargs(self) -> Json:
        """As on vLLM, an effort also switches thinking on or off."""
        effort = self.reasoning_effort
        implied = {"reasoning_effort": effort, "enable_thinking": effort != "none"} if effort else {}
        return implied | self.chat_template_kwargs


class EmbeddedCompletion(EmbeddedRequest):
    neutral: ClassVar = _NEUTRAL | {"echo": (False,), "best_of": (1,), "suffix": ("",), "add_special_tokens": (True,)}

    prompt: list[str] = Field(min_length=1, max_length=MAX_PROMPTS)

    @field_validator("prompt", mode="before")
    @classmethod
    def _as_texts(cls, prompt: Any) -> Any:
        if isinstance(prompt, list) and any(isinstance(part, int | list) for part in prompt):
            raise _needs_vllm("prompt", "token ids")
        return [prompt] if isinstance(prompt, str) else prompt


def _needs_vllm(field: str, what: str) -> ApiError:
    return ApiError(400, f"{field}: the embedded engine does not support {what}. It needs vLLM.", param=field)
