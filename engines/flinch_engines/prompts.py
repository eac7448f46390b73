"""What both engines do with a choice's prompt."""

import datetime
from collections.abc import Sequence
from typing import Any

from flinch_core.text import reasoning
from flinch_core.types import Json

_MARKER_TOKENS = 12  # enough for the longest opening marker and the white space after it


def clock(date: datetime.date | None) -> Json:
    """The arguments that make a chat template take this date for today. They hide the function that it would call."""
    return {"strftime_now": date.strftime} if date else {}


def opens_reasoning(tokenizer: Any, prompt: Sequence[int]) -> bool:
    return reasoning.is_open(tokenizer.decode(list(prompt[-_MARKER_TOKENS:]), skip_special_tokens=False))
