"""From the scores of tokens to the doubtful spans of a reply's text."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby
from typing import TypedDict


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
    return spans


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
