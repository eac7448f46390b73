"""Takes a reply's reasoning out of its text, as vLLM's parsers do."""

from typing import NamedTuple

from flinch_engines.reasoning_formats import Format


class Parts(NamedTuple):
    reasoning: str
    content: str


class Splitter:
    """A reply reasons if it begins with an opening marker, or its prompt ended with one. It may be cut anywhere."""

    def __init__(self, markers: Format, opened: bool) -> None:
        self._markers, self._opened = markers, opened
        self._at_start, self._held = True, ""
        self.has_answered = False  # the reasoning has ended

    def feed(self, text: str, last: bool) -> Parts:
        """What is now certain. Whatever may yet turn out to be a marker is held back."""
        text, self._held = self._held + text, ""
        if self._at_start:
            start = text.lstrip()
            if opening := self._markers.opening_pattern.match(start):
                self._opened, text = True, start[opening.end() :]
            elif not last and any(marker.startswith(start) for marker in self._markers.openings):
                self._held = text
                return Parts("", "")
            self._at_start = False
        if self.has_answered or not self._opened:
            return Parts("", text)
        if closing := self._markers.closing_pattern.search(text):
            self.has_answered = True
            return Parts(text[: closing.start()], text[closing.end() :])
        ends = (at for at in range(len(text)) if any(each.startswith(text[at:]) for each in self._markers.closings))
        certain = len(text) if last else next(ends, len(text))
        self._held = text[certain:]
        return Parts(text[:certain], "")


class ReasonedReply:
    """Splits each token's own text, which tells about its row, and the text that is sent, which stop strings delay."""

    def __init__(self, markers: Format, opened: bool) -> None:
        self._own, self._sent, self._rows = Splitter(markers, opened), Splitter(markers, opened), 0
        self._answer_at: int | None = None

    def read(self, piece: str, text: str, last: bool) -> tuple[Parts, int, int | None]:
        """The parts to send, how much content the token completed, and its row's index if that begins the answer."""
        content = self._own.feed(piece, last).content
        if self._own.has_answered and self._answer_at is None:
            self._answer_at = self._rows + (not content.strip())
        answer_at = self._answer_at if self._answer_at == self._rows else None
        self._rows += 1
        return self._sent.feed(text, last), len(content), answer_at
