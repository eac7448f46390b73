"""The shape of what an engine sends, as far as the gateway reads it. It tells an engine's fault from a bug of ours."""

import logging
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, Field, StrictInt, ValidationError

from flinch_core.errors import FlinchError, describe
from flinch_core.protocol.client import EngineDown
from flinch_core.types import Json

log = logging.getLogger("flinch")


class SignalShape(BaseModel):
    bundle: str | None
    rows: list[Any]  # the gate checks each row
    chars: list[StrictInt] = []
    prompt_tokens: StrictInt = 0
    answer_at: StrictInt = 0
    in_reasoning: bool = False


class _Usage(BaseModel):
    prompt_tokens: StrictInt
    completion_tokens: StrictInt


class _Message(BaseModel):
    content: str | None = None
    tool_calls: list[Json] | None = None


class _Choice(BaseModel):
    index: StrictInt
    finish_reason: str | None = None
    signal: SignalShape | None = None


class _WholeChoice(_Choice):
    message: _Message


class _StreamedChoice(_Choice):
    delta: _Message


class _TextChoice(_Choice):
    text: str | None


class ChunkShape(BaseModel):
    choices: list[_StreamedChoice | _TextChoice]
    usage: _Usage | None = None


class ReplyShape(BaseModel):
    choices: list[_WholeChoice | _TextChoice] = Field(min_length=1)
    usage: _Usage


class checked_on_error:
    """To validate all that an engine sends would cost more than to judge it. So it is validated only if reading it
    raises an unexpected error, to learn whose fault that is.
    """

    def __init__(self, shape: type[BaseModel], sent: Sequence[object]) -> None:
        self._shape, self._sent = shape, sent

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, Exception) and not isinstance(error, FlinchError):
            for each in self._sent:
                require(self._shape, each)


def require(shape: type[BaseModel], sent: object) -> None:
    try:
        shape.model_validate(sent)
    except ValidationError as error:
        log.warning("An engine's reply broke the contract. %s", describe(error.errors())[1])
        raise EngineDown("The engine's reply is malformed.") from None
