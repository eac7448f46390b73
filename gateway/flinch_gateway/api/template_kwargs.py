"""Which `chat_template_kwargs` a client may send. A template can do anything with one, such as rewrite the prompt."""

import re
from collections.abc import Container
from typing import Any

from flinch_core.errors import ApiError
from flinch_core.protocol.http import LONGEST_NAME
from flinch_core.types import Json
from flinch_gateway.api.field_rule import EMPTY, REFUSED_IN_CHAT

FIELD = "chat_template_kwargs"
MAX_KWARGS = 64

REASONING_SWITCHES = frozenset(
    {
        *("enable_thinking", "thinking", "thinking_mode", "reasoning"),
        *("reasoning_effort", "thinking_effort", "thinking_budget"),
        *("clear_thinking", "drop_thinking", "preserve_thinking"),  # of earlier turns
    }
)
# transformers and vLLM read these themselves, whatever the template. No operator can allow them.
RESERVED = frozenset({*REFUSED_IN_CHAT, "conversation", "messages", "tools", "tokenize", "truncation", "padding"})

_WORD = re.compile(r"[A-Za-z_-]{1,20}")  # some templates write a switch's value into the system prompt


def allowed(kwargs: Json, by_operator: Container[str]) -> Json:
    """Those that ask for something. One that is not allowed is refused by name."""
    kept = {name: value for name, value in kwargs.items() if not _asks_nothing(name, value)}
    for name, value in kept.items():
        if name in by_operator:
            continue
        if name not in REASONING_SWITCHES:
            advice = "" if name in RESERVED else " The operator can list it in allowed_template_kwargs."
            raise _refusal(name, f"is not supported, since it could reshape the prompt.{advice}")
        if not (isinstance(value, int) or (isinstance(value, str) and _WORD.fullmatch(value))):
            raise _refusal(name, "must be true, false, a whole number or one word.")
    return kept


def _asks_nothing(name: str, value: Any) -> bool:
    return value in EMPTY or (name in REFUSED_IN_CHAT and value == REFUSED_IN_CHAT[name].default)


def _refusal(name: str, problem: str) -> ApiError:
    param = f"{FIELD}.{name[:LONGEST_NAME]}"
    return ApiError(400, f"{param}: {problem}", param=param)
