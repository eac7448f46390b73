"""What both engines say of a choice's prompt, in its first signal."""

from collections.abc import Sequence
from typing import Any

from flinch_core.text import reasoning

_MARKER_TOKENS = 12  # enough for the longest opening marker and the white space after it


def opens_reasoning(tokenizer: Any, prompt: Sequence[int]) -> bool:
    return reasoning.is_open(tokenizer.decode(list(prompt[-_MARKER_TOKENS:]), skip_special_tokens=False))
