"""Where a reasoning model's answer begins, read from token ids. vLLM's text lags, and may be hidden."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from flinch_engines.reasoning_formats import FORMATS
from flinch_engines.vllm_plugin.adapter import ReasoningParser

_WINDOW = 32  # tokens that hold the longest marker, even at one character each
_HARMONY = "openai_gptoss"


class _Marker(NamedTuple):
    """Reasoning's end, in several tokens."""

    closing: re.Pattern[str]
    opening: re.Pattern[str] | None = None  # without this before it, the end means nothing
    last_token: str | None = None  # a special token, which ordinary ones cannot imitate


# Of the parsers that do not name their own.
_MARKERS = {
    _HARMONY: _Marker(re.compile(r"<\|channel\|>final(?: ?<\|constrain\|> ?\w+)?<\|message\|>"), None, "<|message|>"),
    "granite": _Marker(FORMATS["granite"].closing_pattern, FORMATS["granite"].opening_pattern),
}


class AnswerFinder:
    """For one choice."""

    def __init__(self, parser: ReasoningParser | None, tokenizer: Any, prompt: Sequence[int]) -> None:
        self._tokenizer, self._ends, self._marker = tokenizer, dict[int, bool](), None
        # The parser for gpt-oss always says that reasoning has ended.
        self.reasons = parser is not None and (parser.name == _HARMONY or not parser.has_ended(prompt))
        if parser and self.reasons:
            self._marker = _MARKERS.get(parser.name)
            self._ends = {} if self._marker else parser.end_tokens
            if not (self._marker or self._ends) and parser.end_text:
                self._marker = _Marker(re.compile(re.escape(parser.end_text)))
        self.ends_with_a_token = bool(self._ends)
        self._recent: list[int] = []

    def offset(self, tokens: Sequence[int]) -> int | None:
        """The answer's first token, counted from the start of these, the reply's next. It may be just past their end.

        It is given once.
        """
        for at, token in enumerate(tokens if self._ends or self._marker else ()):
            in_answer = self._read(self._marker, token) if self._marker else self._ends.get(token)
            if in_answer is not None:
                self._ends, self._marker = {}, None
                return at if in_answer else at + 1
        return None

    def _read(self, marker: _Marker, token: int) -> bool | None:
        """If this token completes the marker, whether it has some of the answer too."""
        self._recent = [*self._recent[1 - _WINDOW :], token]
        if marker.last_token and self._decode([token]) != marker.last_token:
            return None
        text = self._decode(self._recent)
        if marker.opening:
            if marker.opening.search(text):
                self._marker, self._recent = marker._replace(opening=None), []
            return None
        found = marker.closing.search(text)
        if not found or (marker.last_token and found.end() < len(text)):
            return None
        return bool(text[found.end() :].strip())

    def _decode(self, tokens: list[int]) -> str:
        return str(self._tokenizer.decode(tokens, skip_special_tokens=False))
