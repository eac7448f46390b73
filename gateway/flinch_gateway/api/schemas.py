"""The requests that the gateway accepts. A parameter reaches the engine only if it is listed here.

Left out on purpose is whatever reshapes the prompt or moves row 0 (`chat_template`, `add_generation_prompt`,
`continue_final_message`, `truncate_prompt_tokens`, `documents`), returns no rows (`use_beam_search`), speaks to the
engine itself (`vllm_xargs`, `kv_transfer_params`), or takes what is the operator's to give (`priority`, `request_id`).
"""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from flinch_core.protocol.openai import ChatRequest, Many, Sampling, StreamOptions, Strict
from flinch_core.types import Json

MAX_COMPLETIONS = 256

# For OpenAI's own bookkeeping. Clients send them by default, and they do not bear on the reply.
NOT_FORWARDED = frozenset({"metadata", "store", "service_tier", "safety_identifier", "prompt_cache_key"})

_TEXT_PARTS = ("text", "input_text", "output_text", "refusal", "thinking", "tool_reference")

TokenId = Annotated[int, Field(ge=0, lt=2**31)]


class ResponseFormat(BaseModel):
    model_config = ConfigDict(extra="allow", strict=True)

    type: Literal["text", "json_object", "json_schema", "structural_tag"]


class TemplateSwitches(Strict):
    """A template's other arguments can rewrite the prompt."""

    enable_thinking: bool | None = None
    thinking: bool | None = None


class VllmStreamOptions(StreamOptions):
    continuous_usage_stats: bool | None = None


class GenerationParams(Sampling):
    """What chat and completions share beyond the usual. Each acts after the rows are read, so none can hide a token."""

    stream_options: VllmStreamOptions | None = None
    logit_bias: dict[str, float] | None = None
    response_format: ResponseFormat | None = None
    structured_outputs: Json | None = None
    min_tokens: int | None = Field(None, ge=0, lt=2**31)
    ignore_eos: bool | None = None
    stop_token_ids: Many[TokenId] | None = None
    allowed_token_ids: Many[TokenId] | None = None
    bad_words: Many[str] | None = None
    include_stop_str_in_output: bool | None = None
    skip_special_tokens: bool | None = None
    spaces_between_special_tokens: bool | None = None
    logprob_token_ids: Many[TokenId] | None = None
    prompt_logprobs: int | None = Field(None, ge=0, le=20)
    return_token_ids: bool | None = None
    return_tokens_as_token_ids: bool | None = None
    thinking_token_budget: int | None = Field(None, ge=0, lt=2**31)
    cache_salt: str | None = None

    @field_validator("logit_bias", mode="before")
    @classmethod
    def _holds_numbers(cls, biases: Any) -> Any:
        if isinstance(biases, dict) and not set(map(type, biases.values())) <= {int, float}:
            raise ValueError("each value must be a number")  # pydantic would describe each of 100,000 bad ones
        return biases

    @property
    def structured(self) -> bool:
        return bool(self.structured_outputs or (self.response_format and self.response_format.type != "text"))


class ChatCompletionRequest(GenerationParams, ChatRequest):
    logprobs: bool | None = None
    top_logprobs: int | None = Field(None, ge=0, le=20)
    tools: Many[Json] | None = None
    tool_choice: Any = None
    parallel_tool_calls: bool | None = None
    reasoning_effort: str | None = None
    include_reasoning: bool | None = None
    chat_template_kwargs: TemplateSwitches | None = None

    metadata: Json | None = None
    store: bool | None = None
    service_tier: str | None = None
    safety_identifier: str | None = None
    prompt_cache_key: str | None = None

    @property
    def is_text(self) -> bool:
        lists = (message.content for message in self.messages if isinstance(message.content, list))
        return all(part["type"] in _TEXT_PARTS for parts in lists for part in parts)

    @property
    def parses_tool_calls(self) -> bool:
        functions = (tool.get("function") for tool in self.tools or ())
        is_strict = any(isinstance(function, dict) and function.get("strict") for function in functions)
        return is_strict or self.tool_choice not in (None, "none", "auto")


class CompletionRequest(GenerationParams):
    prompt: str | Many[str] | Many[TokenId] | Many[Many[TokenId]]
    max_tokens: int | None = Field(None, ge=0, lt=2**31)  # 0, with echo, asks for the prompt's log-probabilities
    logprobs: int | None = Field(None, ge=0, le=20)
    echo: bool | None = None
    add_special_tokens: bool | None = None
    best_of: Literal[1] | None = None

    @field_validator("prompt", mode="wrap")
    @classmethod
    def _is_a_prompt(cls, prompt: Any, validate: Any) -> Any:
        try:
            if prompt != []:
                return validate(prompt)
        except ValueError:
            pass  # pydantic would give a reason for each member of the union
        raise ValueError("must be text, token ids, or a list of either")

    @model_validator(mode="after")
    def _is_bounded(self) -> Self:
        if self.choices > MAX_COMPLETIONS:
            raise ValueError(f"prompt: the number of prompts times n may be at most {MAX_COMPLETIONS}")
        return self

    @property
    def choices(self) -> int:
        several = isinstance(self.prompt, list) and not isinstance(self.prompt[0], int)
        return (self.n or 1) * (len(self.prompt) if several else 1)


class Feedback(Strict):
    id: str = Field(max_length=200, pattern=r"^[^\x00]*$")
    index: int = Field(0, ge=0, lt=MAX_COMPLETIONS)
    correct: bool


class PassthroughRequest(Strict):
    """A request that generates nothing, and so has nothing to be judged."""

    model: str


class Embedding(PassthroughRequest):
    input: str | Many[Any]
    encoding_format: Literal["float", "base64"] | None = None
    dimensions: int | None = None
    truncate_prompt_tokens: int | None = None
    user: str | None = None


class Tokenize(PassthroughRequest):
    prompt: str | None = None
    messages: Many[Json] | None = None
    tools: Many[Json] | None = None
    add_special_tokens: bool | None = None
    add_generation_prompt: bool | None = None
    continue_final_message: bool | None = None
    return_token_strs: bool | None = None
    chat_template_kwargs: TemplateSwitches | None = None


class Detokenize(PassthroughRequest):
    tokens: Many[TokenId]
