"""One reply in progress: its tokens, its text, and when it ends."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tokenizers.decoders import DecodeStream

from flinch_core.types import Floats, Row
from flinch_engines.embedded.attention import KeyValues, Span
from flinch_engines.embedded.reasoning import ReasonedReply
from flinch_engines.embedded.sampling import Sampler
from flinch_engines.harm_stop import HarmStop


class Token(NamedTuple):
    choice: int
    text: str
    chars: int  # of its own text, some of which may be held back for a later token to send
    row: Row
    residual: Floats | None
    finish_reason: str | None
    reasoning: str = ""  # sent beside `text`
    answer_at: int | None = None  # its row's index, if that is the first of an answer after reasoning
    is_harm_stop: bool = False


class Detokenizer:
    """Text for each token, less whatever may yet turn out to be a stop string."""

    def __init__(self, tokenizer: Any, stops: list[str]) -> None:
        self._tokenizer, self._stops = tokenizer.backend_tokenizer, stops
        self._stream = DecodeStream(skip_special_tokens=True)
        self._reserve = max(map(len, stops), default=1) - 1
        self._held = self.piece = ""  # `piece` is the last token's own text

    def step(self, token: int, last: bool) -> tuple[str, int, bool]:
        """The text that is now certain, the characters that the token completed, and whether a stop string came."""
        self.piece = piece = self._stream.step(self._tokenizer, token) or ""
        text = self._held + piece
        if hits := [at for stop in self._stops if (at := text.find(stop)) >= 0]:
            return text[: min(hits)], max(min(hits) - len(self._held), 0), True
        cut = len(text) if last else max(len(text) - self._reserve, 0)
        self._held = text[cut:]
        return text[:cut], len(piece), False


@dataclass(eq=False)
class Sequence:
    """With no sampler, `tokens` already holds the whole reply, which is scored and not generated."""

    tokens: list[int]
    prompt_length: int
    limit: int
    sampler: Sampler | None
    detokenizer: Detokenizer
    wants_residuals: bool
    deliver: Callable[[Token | Exception], object]
    choice: int = 0
    reasoned: ReasonedReply | None = None
    harm_stop: HarmStop | None = None
    cache: KeyValues = field(default_factory=KeyValues)
    emitted: int = 0
    done: bool = False  # also set from the server's thread, when the client leaves

    @property
    def next_row(self) -> int:
        """The position whose state predicts the next token to be emitted."""
        return self.prompt_length - 1 + self.emitted

    @property
    def inputs(self) -> int:
        """How many tokens are there to be run. Nothing follows a given reply's last token, so it is not one."""
        return len(self.tokens) - (self.sampler is None)

    def next_span(self, size: int) -> Span:
        return Span(self.cache, self.tokens[self.cache.length : self.cache.length + size])

    def emit(self, token: int, row: Row, residual: Floats | None, ends_turn: bool) -> None:
        self.emitted += 1
        ends_turn = ends_turn and self.sampler is not None and not self.sampler.ignores_eos
        full = self.emitted == self.limit
        text, chars, stopped = self.detokenizer.step(token, last=ends_turn or full)
        is_harm_stop = self.harm_stop is not None and self.harm_stop.is_reached([row])
        finish_reason = "stop" if ends_turn or stopped or is_harm_stop else "length" if full else None
        if finish_reason:
            self.done = True
        reasoning, answer_at = "", None
        if self.reasoned:
            (reasoning, text), chars, answer_at = self.reasoned.read(self.detokenizer.piece, text, bool(finish_reason))
        self.deliver(Token(self.choice, text, chars, row, residual, finish_reason, reasoning, answer_at, is_harm_stop))
