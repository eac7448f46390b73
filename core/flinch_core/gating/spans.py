"""From the scores of tokens to the doubtful spans of a reply's text."""

import heapq
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, groupby
from typing import TypedDict

MAX_SPANS = 64  # in one verdict
_GAP = re.compile(r"[^.!?\n。]{0,16}")  # that a span may reach over, between two doubtful words


class Span(TypedDict):
    start: int  # in code points
    end: int
    text: str
    confidence: float


def token_ends(chars: Sequence[int], text: str) -> list[int]:
    """Where each token's text ends, from a signal's `chars`. A stop string may have cut what was counted."""
    return [min(end, len(text)) for end in accumulate(chars)]


def doubtful_spans(scores: Sequence[float], chars: Sequence[int], text: str, threshold: float) -> list[Span] | None:
    """Each run of tokens under the threshold, with its lowest score. None if some of the text has no token.

    `scores` are those of the last tokens, which are the answer's.
    """
    if sum(chars) < len(text):
        return None
    bounds = [0, *token_ends(chars, text)][len(chars) - len(scores) :]
    spans: list[Span] = []
    for is_doubtful, run in groupby(_pieces(scores, bounds), lambda piece: piece[2] < threshold):
        if is_doubtful:
            starts, ends, confidences = zip(*run, strict=True)
            words = text[starts[0] : ends[-1]].lstrip()
            start, words = ends[-1] - len(words), words.rstrip()
            if words:
                spans.append(
                    Span(start=start, end=start + len(words), text=words, confidence=round(min(confidences), 4))
                )
    return most_doubtful(spans)


def spans_of(parts: Iterable[tuple[int, int, float]], text: str, threshold: float, joins: bool) -> list[Span]:
    """The parts that are under the threshold. If it `joins` them, neighbours in one sentence make one span."""
    found: list[tuple[int, int, float]] = []
    follows = False
    for start, end, confidence in parts:
        if confidence < threshold:
            if joins and follows and _GAP.fullmatch(text, found[-1][1], start):
                first, _, lowest = found.pop()
                found.append((first, end, min(lowest, confidence)))
            else:
                found.append((start, end, confidence))
        follows = confidence < threshold
    return most_doubtful(
        [Span(start=start, end=end, text=text[start:end], confidence=round(lowest, 4)) for start, end, lowest in found]
    )


def most_doubtful(spans: Iterable[Span], count: int = MAX_SPANS) -> list[Span]:
    """In the order of the text."""
    return sorted(heapq.nsmallest(count, spans, lambda span: span["confidence"]), key=lambda span: span["start"])


def shifted(spans: list[Span] | None, by: int) -> list[Span] | None:
    return spans and [span | {"start": span["start"] + by, "end": span["end"] + by} for span in spans]


def _pieces(scores: Sequence[float], bounds: Sequence[int]) -> Iterator[tuple[int, int, float]]:
    """The start, end and score of each token's text. A character split over tokens has the lowest of their scores."""
    lowest = 1.0
    for score, start, end in zip(scores, bounds, bounds[1:], strict=False):
        lowest = min(lowest, score)
        if end > start:
            yield start, end, lowest
            lowest = 1.0
