"""Where a reasoning model's answer begins, read from token ids. Text would not do: it lags, and may be hidden."""

from collections.abc import Sequence
from typing import Any

# The tokens that end the reasoning, each with the distance from it to the answer's first token.
Closers = dict[int, int]


def closers(parser: Any) -> Closers:
    """`parser` is vLLM's ReasoningParser for one request. Empty if no single token ends its reasoning."""
    if parser.engine_based_streaming:
        # An implicit end, such as the start of a tool call, is already part of the answer.
        implicit = parser.implicit_reasoning_end_token_ids
        return {token: int(token not in implicit) for token in parser.reasoning_end_token_ids}
    token = parser.vocab.get(parser.reasoning_end_str)
    return {} if token is None else {token: 1}


def answer_offset(closing: Closers, tokens: Sequence[int]) -> int | None:
    """The position of the answer's first token, counted from the start of `tokens`. It may be just past their end."""
    return next((at + closing[token] for at, token in enumerate(tokens) if token in closing), None)
