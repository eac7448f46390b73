"""The contract that every engine speaks, beside OpenAI's chat and completions APIs.

A request opts in with `"vllm_xargs": {"flinch": "rows"}`. Each choice that carries tokens, streamed or whole,
then has a `signal` with exactly one row per token. Row k is the state that predicted token k, so row 0 is the last
prompt token. Rows never arrive later than their text. A stream that asks for `usage` must end with it: the
gateway compares its count of tokens with the rows.

The gateway sees a whole reply only at its end. So it may add `"flinch_stop": T`, a harm score at which it is sure to
refuse. The engine treats that like a stop string: it ends a choice that reaches it, with `HARM_STOP` as `stop_reason`.
"""

import base64
import datetime
from typing import Final, Literal, NotRequired, TypedDict

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from flinch_core.bundle.manifest import Fingerprint, Manifest
from flinch_core.types import Floats, Json, Row

CHAT_PATH = "/v1/chat/completions"
COMPLETIONS_PATH = "/v1/completions"
HANDSHAKE_PATH = "/v1/flinch/handshake"  # under /v1, so that vLLM's --api-key covers them
SCORE_PATH = "/v1/flinch/score"
TAP_ARG: Final = "flinch"
STOP_ARG: Final = "flinch_stop"
HARM_STOP = "<|flinch_harm|>"
DATE_ARG: Final = "flinch_date"  # beside TAP_ARG, on chat: an ISO date for the chat template to print as today's

TapMode = Literal["rows", "residuals"]


class Signal(TypedDict):
    bundle: str | None  # None from an engine that has no probe yet; its rows are [log-probability, entropy]
    rows: list[Row]  # a value that is not finite travels as null
    # One for each row: how many code points of the choice's `content` (or `text`, after an echoed prompt) its token
    # completed. That is 0 for a token that ends inside a character, reasons, calls a tool or ends the turn. The running
    # sum, capped at the content's length since a stop string may cut what was counted, is where each token's text ends.
    # Older engines never send it, and one that cannot tell leaves it out. A choice has no offsets unless all its
    # signals have it.
    chars: NotRequired[list[int]]
    prompt_tokens: NotRequired[int]  # on a choice's first signal, since a stream that is cut short has no usage
    in_reasoning: NotRequired[bool]  # on a choice's first signal, if the prompt ends with a marker such as <think>
    # Sent once, by a reasoning model: the index, among all the choice's rows, of the row that has seen the end of the
    # reasoning and predicts the answer's first token. It comes no later than that row.
    answer_at: NotRequired[int]
    residuals: NotRequired[str]  # in "residuals" mode: see `encode_residuals`


class ModelFacts(BaseModel):
    """What tools expect to learn from a vLLM server. Older engines send none of it."""

    root: str | None = None  # the name or folder that the model was loaded from, where a client finds its tokenizer
    max_model_len: int | None = None
    vllm_version: str | None = None


class Handshake(BaseModel):
    contract: Literal[1] = 1
    engine: str
    model: str  # the name that requests use
    fingerprint: Fingerprint
    layer: int  # the residual stream after this many decoder layers: transformers' hidden_states[layer]
    serves_residuals: bool
    bundle: str | None
    manifest: Manifest | None
    # Since the scheduler last finished a step, for any request. It tells a busy engine from a stuck one.
    # None before the first step, and from older engines.
    seconds_since_step: float | None = None
    facts: ModelFacts = ModelFacts()
    stops_at_harm: bool = False  # whether it takes STOP_ARG, which older engines do not
    takes_date: bool = False  # whether a request may name the date. Older engines refuse that


class ScoreRequest(BaseModel):
    """Asks for the rows of a given reply: one per token, and one for the end-of-turn token. Answered by a `Signal`."""

    model_config = ConfigDict(extra="forbid")

    model: str | None = None
    messages: list[Json] = Field(min_length=1)
    reply: str
    tap: TapMode = "rows"
    date: datetime.date | None = None  # for the chat template to print as today's


def encode_residuals(residuals: Floats) -> str:
    """[rows, hidden size] as little-endian float32, in base64."""
    return base64.b64encode(residuals.astype("<f4").tobytes()).decode()


def decode_residuals(signal: Signal) -> Floats:
    return np.frombuffer(base64.b64decode(signal["residuals"]), "<f4").reshape(len(signal["rows"]), -1)
