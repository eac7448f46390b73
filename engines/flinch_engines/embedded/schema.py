"""The requests that the embedded engine takes. What it cannot do is refused by name."""

from typing import Any, ClassVar, Literal

from pydantic import Field, field_validator, model_validator

from flinch_core.errors import ApiError
from flinch_core.protocol.contract import TAP_ARG, TapMode
from flinch_core.protocol.openai import ChatRequest, Sampling
from flinch_core.types import Json

MAX_PROMPTS = 64


class EmbeddedRequest(Sampling):
    neutral: ClassVar[dict[str, tuple[Any, ...]]]  # values that ask for nothing, which many clients send by default

    vllm_xargs: dict[Literal["flinch"], TapMode] = {}  # noqa: RUF012 (pydantic copies defaults)

    @model_validator(mode="before")
    @classmethod
    def _refuse_what_needs_vllm(cls, fields: Json) -> Json:
        for name, value in fields.items():
            if name not in cls.model_fields and value is not None and value not in cls.neutral.get(name, ()):
                raise _needs_vllm(name, "this")
        return {name: value for name, value in fields.items() if name in cls.model_fields}

    @property
    def tap(self) -> TapMode | None:
        return self.vllm_xargs.get(TAP_ARG)


class EmbeddedChat(EmbeddedRequest, ChatRequest):
    neutral: ClassVar = {
        "logprobs": (False,),
        "top_logprobs": (0,),
        "logit_bias": ({},),
        "tools": ([],),
        "tool_choice": ("none", "auto"),
        "parallel_tool_calls": (True, False),
        "response_format": ({"type": "text"},),
    }


class EmbeddedCompletion(EmbeddedRequest):
    neutral: ClassVar = {"echo": (False,), "best_of": (1,), "suffix": ("",), "logit_bias": ({},)}

    prompt: list[str] = Field(min_length=1, max_length=MAX_PROMPTS)

    @field_validator("prompt", mode="before")
    @classmethod
    def _as_texts(cls, prompt: Any) -> Any:
        if isinstance(prompt, list) and any(isinstance(part, int | list) for part in prompt):
            raise _needs_vllm("prompt", "token ids")
        return [prompt] if isinstance(prompt, str) else prompt


def _needs_vllm(field: str, what: str) -> ApiError:
    return ApiError(400, f"{field}: the embedded engine does not support {what}. It needs vLLM.", param=field)
