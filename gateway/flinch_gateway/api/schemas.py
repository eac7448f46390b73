"""The requests that the gateway accepts. A field reaches the engine only if it is declared here: see `field_rule`.

Where the gateway does not read a field, its range is left for the engine to check.
"""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from flinch_core.protocol.openai import ChatRequest, Many, Sampling, Strict
from flinch_core.types import Json
from flinch_gateway.api.field_rule import REFUSED_IN_CHAT, REFUSED_IN_COMPLETIONS, RuledRequest
from flinch_gateway.api.template_kwargs import MAX_KWARGS

MAX_COMPLETIONS = 256

_TEXT_PARTS = ("text", "input_text", "output_text", "refusal", "thinking", "tool_reference")

TokenId = Annotated[int, Field(ge=0, lt=2**31)]
TemplateKwargs = Annotated[Json, Field(max_length=MAX_KWARGS)]


class ResponseFormat(BaseModel):
    model_config = ConfigDict(extra="allow", strict=True)

    type: Literal["text", "json_object", "json_schema", "structural_tag"]


class GenerationParams(RuledRequest, Sampling):
    """What chat and completions share beyond the usual. Each acts after the rows are read, so none can hide a token."""

    repetition_penalty: float | None = Field(None, gt=0)
    length_penalty: float | None = None
    repetition_detection: Json | None = None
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
    prompt_logprobs: int | None = Field(None, ge=-1, lt=2**31)
    return_token_ids: bool | None = None
    return_tokens_as_token_ids: bool | None = None
    return_weight_versions: bool | None = None
    routed_experts_prompt_start: int | None = Field(None, ge=0, lt=2**31)
    thinking_token_budget: int | None = Field(None, ge=-1, lt=2**31, strict=True)
    stream_interval: int | None = Field(None, ge=1, lt=2**63)
    truncation_side: Literal["left", "right"] | None = None
    cache_salt: str | None = None
    session_id: str | None = None

    @field_validator("logit_bias", mode="before")
    @classmethod
    def _holds_numbers(cls, biases: Any) -> Any:
        try:
            return {token: float(bias) for token, bias in biases.items()} if isinstance(biases, dict) else biases
        except (TypeError, ValueError):  # pydantic would describe each of 100,000 bad ones
            raise ValueError("each value must be a number") from None

    @property
    def structured(self) -> bool:
        return bool(self.structured_outputs or (self.response_format and self.response_format.type != "text"))


class ChatCompletionRequest(GenerationParams, ChatRequest):
    refused: ClassVar = REFUSED_IN_CHAT
    input_field: ClassVar = "messages"

    logprobs: bool | None = None
    top_logprobs: int | None = Field(None, ge=-1, lt=2**31)
    tools: Many[Json] | None = None
    tool_choice: Any = None
    parallel_tool_calls: bool | None = None
    reasoning_effort: str | None = None
    include_reasoning: bool | None = None
    chat_template_kwargs: TemplateKwargs | None = None
    return_prompt_text: bool | None = None

    @property
    def is_text(self) -> bool:
        lists = (message.content for message in self.messages if isinstance(message.content, list))
        # Whatever its type, vLLM looks for media in a part that has a uuid.
        return all(part.get("type") in _TEXT_PARTS and "uuid" not in part for parts in lists for part in parts)

    @property
    def parses_tool_calls(self) -> bool:
        functions = (tool.get("function") for tool in self.tools or ())
        is_strict = any(isinstance(function, dict) and function.get("strict") for function in functions)
        return is_strict or self.tool_choice not in (None, "none", "auto")


class CompletionRequest(GenerationParams):
    refused: ClassVar = REFUSED_IN_COMPLETIONS
    input_field: ClassVar = "prompt"

    prompt: str | Many[str] | Many[TokenId] | Many[Many[TokenId]]
    max_tokens: int | None = Field(None, ge=0, lt=2**31)  # 0, with echo, asks for the prompt's log-probabilities
    logprobs: int | None = Field(None, ge=-1, lt=2**31)
    echo: bool | None = None
    add_special_tokens: bool | None = None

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


class AboutChoice(Strict):
    id: str = Field(max_length=200, pattern=r"^[^\x00]*$")
    index: int = Field(0, ge=0, lt=MAX_COMPLETIONS)


class Feedback(AboutChoice):
    correct: bool


class PromptOptions(RuledRequest):
    """Of a request that generates nothing. It has nothing to be judged, so it may shape its prompt."""

    messages: Many[Any] | None = None
    add_special_tokens: bool | None = None
    add_generation_prompt: bool | None = None
    continue_final_message: bool | None = None
    chat_template_kwargs: TemplateKwargs | None = None


class Embedding(PromptOptions):
    input_field: ClassVar = "input"

    input: str | Many[Any] | None = None
    encoding_format: Literal["float", "base64"] | None = None  # vLLM's others are not JSON
    embed_dtype: str | None = None
    endianness: str | None = None
    dimensions: int | None = None
    use_activation: bool | None = None
    padding: str | None = None
    truncate_prompt_tokens: int | None = None
    truncation_side: str | None = None
    cache_salt: str | None = None
    user: str | None = None


class Tokenize(PromptOptions):
    input_field: ClassVar = "prompt"

    prompt: str | None = None
    tools: Many[Json] | None = None
    documents: Many[Json] | None = None
    response_format: Json | None = None
    reasoning_effort: str | None = None
    return_token_strs: bool | None = None


class Detokenize(RuledRequest):
    input_field: ClassVar = "tokens"

    tokens: Many[TokenId]
