"""Works out a signal's `chars`: how much of each token's text is the choice's content.

vLLM's parsers say what the content is but not where it came from, so it is looked for in the tokens' text. In a stream,
rows go out while a parser or a stop string still holds their text back. Such text is counted in advance, and checked
when it arrives. A choice whose content cannot be found, or differs from what was counted, has no counts from then on.
"""

from collections.abc import Container
from itertools import accumulate, pairwise
from typing import Any

Span = tuple[int, int]


def find_markers(tokenizer: Any) -> set[str]:
    """The texts of the tokens that a parser may act on or drop, such as `<tool_call>`."""
    return {token for token in tokenizer.get_added_vocab() if token.strip()}


class CharCounter:
    """For one choice."""

    def __init__(self, markers: Container[str], in_content: bool) -> None:
        self._markers = markers
        self._in_content = in_content  # whether the next text is expected to be content
        self._pieces: list[str] = []  # the text of each token that is not yet counted
        self._released = ""  # what vLLM's detokenizer has passed on since the last count
        self._withheld = 0  # how many characters it has not: they may be, or are, a stop string
        self._expected = ""  # counted, and not yet sent as content
        self._finished = self._has_called = self._lost = False

    def add(self, pieces: list[str], released: str, finished: bool, answer: int | None = None) -> None:
        """`answer` is the first token after the reasoning, counted from the first of these."""
        self._withheld += sum(map(len, pieces)) - len(released)
        self._released += released
        self._finished = finished
        if answer is None:
            self._pieces += pieces
        else:
            self._pieces = [""] * (len(self._pieces) + answer) + pieces[answer:]
            self._in_content = True

    def count(self, content: str | None = None, calls_tool: bool = False) -> list[int] | None:
        """For the tokens added since the last call. `content` is what goes with them: by default, all their text."""
        content = self._released if content is None else content
        pieces, self._pieces, self._released = self._pieces, [], ""
        if self._lost:
            return None
        self._has_called |= calls_tool
        if expected := self._expected:
            self._lost = not (expected.startswith(content) or content.startswith(expected))
            self._expected, content = expected[len(content) :], content[len(expected) :]
        elif content and content == "".join(pieces):  # nearly every chunk
            self._in_content = not calls_tool
            return list(map(len, pieces))

        text, tokens = "".join(pieces), list(pairwise(accumulate(map(len, pieces), initial=0)))
        markers = [span for span, piece in zip(tokens, pieces, strict=True) if piece in self._markers]
        spans = self._find(content, text[: max(len(text) - self._withheld, 0)], markers) if content else []
        if spans is None or self._lost:
            self._lost = True
            return None
        self._in_content = (self._in_content or bool(spans)) and not calls_tool
        if self._in_content and not self._finished:
            start = spans[-1][1] if spans else 0
            end = next((at for at, _ in markers if at >= start), len(text))
            self._in_content = end == len(text)
            self._expected += text[start:end]
            spans.append((start, end))

        is_content = bytearray(len(text))
        for start, end in spans:
            is_content[start:end] = b"\1" * (end - start)
        return [is_content.count(1, start, end) for start, end in tokens]

    def _find(self, content: str, text: str, markers: list[Span]) -> list[Span] | None:
        """Where the content is in the text. None if it is not there, or could be in several places."""
        spans: list[Span] = []
        if self._in_content:
            if text.startswith(content):
                return [(0, len(content))]
            # A parser keeps or drops all that lies between two markers, but for white space at its edges.
            for start, end in pairwise([0, *(edge for marker in markers for edge in marker), len(text)]):
                part = text[start:end]
                forms = part, part.rstrip(), part.lstrip(), part.strip()
                if kept := next((form for form in forms if form and content.startswith(form)), None):
                    start += part.index(kept)
                    spans.append((start, start + len(kept)))
                    content = content[len(kept) :]
            if not content:
                return spans
        after = spans[-1][1] if spans else 0
        start = text.rfind(content, after)
        # Content that follows reasoning or a tool call ends the text. White space there may belong to the next call.
        is_last = not text[start + len(content) :].strip() and not (self._has_called and content.isspace())
        if start < 0 or not (is_last or text.find(content, after) == start):
            return None
        return [*spans, (start, start + len(content))]
