"""The part of OpenAI's requests that every engine understands."""

from itertools import islice
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

MAX_CHOICES = 16
MAX_MESSAGES = 10_000
MANY_FIELDS = 100

T = TypeVar("T")
Many = Annotated[list[T], Field(fail_fast=True)]  # pydantic would otherwise describe each of a million bad items


class Part(BaseModel):
    """For the published schema. Parts are checked by hand, so that an error names the field and not a union."""

    model_config = ConfigDict(extra="allow")

    type: str | None = None


class Message(BaseModel):
    model_config = ConfigDict(extra="allow", strict=True)

    role: str  # which roles there are is for the model's chat template to say
    content: Any = None
    task: Any = None

    @field_validator("content", mode="before", json_schema_input_type=str | list[str | Part] | None)
    @classmethod
    def _is_text_or_parts(cls, content: Any) -> Any:
        if isinstance(content, list):
            for index, part in enumerate(content):
                if isinstance(part, str):  # vLLM's short form. Changed in place, as messages are passed on as they came
                    content[index] = {"type": "text", "text": part}
                elif not (isinstance(part, dict) and isinstance(kind := part.get("type"), str | None)):
                    raise ValueError("each part must be a string, or an object whose type is a string")
                elif kind == "text" and not isinstance(part.get("text"), str):
                    raise ValueError("each text part must have a string as its text")
        elif not isinstance(content, str | None):
            raise ValueError("must be a string or a list of parts")
        return content

    @field_validator("task")
    @classmethod
    def _has_no_task(cls, task: Any) -> Any:
        if task and isinstance(task, str):  # vLLM would end DeepSeek's prompt with that task's token
            raise ValueError("is not supported, since it would reshape the prompt.")
        return task


class Lenient(BaseModel):
    """Read as vLLM reads it: unknown fields are ignored, and `"2"` or `2.0` will do for a whole number."""

    model_config = ConfigDict(extra="ignore", allow_inf_nan=False)


class Strict(BaseModel):
    """For Flinch's own routes. An unknown field is refused by name, as it is most likely a slip."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _with_one_unknown_field(cls, fields: Any) -> Any:
        """One is enough to refuse the request, and pydantic would describe each of 100,000. A null counts as absent."""
        if not isinstance(fields, dict):
            return fields
        if len(fields) <= MANY_FIELDS:
            return {name: value for name, value in fields.items() if value is not None}
        known = {field.alias or name for name, field in cls.model_fields.items()}
        unknown = islice((name for name in fields if name not in known), 1)
        return {name: fields[name] for name in (*known, *unknown) if name in fields}


class StreamOptions(Lenient):
    include_usage: bool | None = None
    continuous_usage_stats: bool | None = None


class Sampling(Lenient):
    model: str | None = None
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    n: int | None = Field(None, ge=1, le=MAX_CHOICES)
    max_tokens: int | None = Field(None, ge=1, lt=2**31)
    stop: Many[Annotated[str, Field(min_length=1, max_length=1000)]] | None = Field(None, max_length=64)
    temperature: float | None = Field(None, ge=0, le=2)
    top_p: float | None = Field(None, gt=0, le=1)
    top_k: int | None = Field(None, ge=-1, lt=2**63)
    min_p: float | None = Field(None, ge=0, le=1)
    presence_penalty: float | None = Field(None, ge=-2, le=2)
    frequency_penalty: float | None = Field(None, ge=-2, le=2)
    repetition_penalty: float | None = Field(None, ge=0.01, le=100)
    seed: int | None = Field(None, ge=-(2**63), lt=2**63)
    user: str | None = None

    @field_validator("stop", mode="before", json_schema_input_type=str | list[str] | None)
    @classmethod
    def _as_list(cls, stop: Any) -> Any:
        return [stop] if isinstance(stop, str) else stop

    @property
    def choices(self) -> int:
        return self.n or 1

    @property
    def wants_usage(self) -> bool:
        return bool(self.stream_options and self.stream_options.include_usage)

    @property
    def wants_running_usage(self) -> bool:
        return self.wants_usage and bool(self.stream_options and self.stream_options.continuous_usage_stats)


class ChatRequest(Sampling):
    messages: Many[Message] = Field(min_length=1, max_length=MAX_MESSAGES)
    max_completion_tokens: int | None = Field(None, ge=1, lt=2**31)

    @property
    def token_limit(self) -> int | None:
        return self.max_completion_tokens or self.max_tokens


def usage(prompt_tokens: int, completion_tokens: int) -> dict[str, int]:
    total = prompt_tokens + completion_tokens
    return {"prompt_tokens": prompt_tokens, "completion_tokens": completion_tokens, "total_tokens": total}
