"""Builds the chunks that a verdict calls for: a reply with its notices, or a replacement.

Each chunk holds one choice, of chat or of completions, streamed or whole.
"""

import re

from flinch_core.gating.notices import BREAK
from flinch_core.types import Json

# Chat front ends ask for JSON in the prompt alone, and a notice would break it all the same.
_JSON_OPENING = re.compile(r"""\s*(?:```\s*(?:json\b|[{\[])|\{\s*["}]|\[\s*(?:["{\[\]]|-?\d+\s*,))""", re.IGNORECASE)


def opens_like_json(text: str) -> bool:
    return bool(_JSON_OPENING.match(text))


def text_of(chunk: Json) -> str:
    holder, key = _text_field(chunk)
    return holder.get(key) or ""


def surround(chunks: list[Json], opening: str, closing: str) -> None:
    if opening:
        holder, key = _text_field(first := next(filter(text_of, chunks), chunks[-1]))
        holder[key] = opening + text_of(first)
    if closing:
        holder, key = _text_field(chunks[-1])
        holder[key] = text_of(chunks[-1]) + closing


def fixed_reply(like: Json, text: str, finish_reason: str, is_parsed: bool, follows_text: bool) -> Json:
    """A chunk that says `text` in place of the model's reply. `is_parsed` if the client expects JSON or a tool call."""
    if is_parsed and "text" not in like["choices"][0]:
        # The OpenAI SDK's parse() raises on "content_filter", and on content that is not the JSON it asked for.
        return _fresh(like, {"role": "assistant", "content": None, "refusal": text}, "stop")
    return _fresh(like, {"role": "assistant", "content": BREAK + text if follows_text else text}, finish_reason)


def second_attempt(like: Json, choice: Json) -> Json:
    """A whole chat choice, as one chunk."""
    message = choice["message"]
    if "delta" in like["choices"][0] and message.get("tool_calls"):
        message = message | {"tool_calls": [call | {"index": i} for i, call in enumerate(message["tool_calls"])]}
    return _fresh(like, message, choice["finish_reason"], choice.get("logprobs"))


def _fresh(like: Json, message: Json, finish_reason: str, logprobs: Json | None = None) -> Json:
    """Built from nothing, so that none of the replaced reply survives in logprobs, token ids or tool arguments."""
    old = like["choices"][0]
    said = {"text": message["content"]} if "text" in old else {"delta" if "delta" in old else "message": message}
    return like | {"choices": [{"index": old["index"], **said, "logprobs": logprobs, "finish_reason": finish_reason}]}


def _text_field(chunk: Json) -> tuple[Json, str]:
    choice = chunk["choices"][0]
    return (choice, "text") if "text" in choice else (choice["delta" if "delta" in choice else "message"], "content")
