"""Gathers the rows that reach the API server into each choice's `Signal`."""

from collections import defaultdict
from dataclasses import dataclass, field
from math import isfinite
from typing import cast

import numpy as np

from flinch_core.errors import NoSignal
from flinch_core.protocol.contract import Signal, encode_residuals
from flinch_core.types import Row


@dataclass(slots=True)
class _Unsent:
    rows: list[Row] = field(default_factory=list)
    prompt_tokens: int | None = None
    in_reasoning: bool = False
    answer_at: int | None = None
    added: int = 0  # counts the rows that were sent, too


class Signals:
    """One request's rows, held from their arrival until a chunk takes them: a parser may swallow the first chunk."""

    def __init__(self, bundle: str | None, width: int, residuals: bool) -> None:
        self._bundle, self._width, self._residuals = bundle, width, residuals
        self._choices: defaultdict[int, _Unsent] = defaultdict(_Unsent)

    def begin(self, choice: int, prompt_tokens: int, in_reasoning: bool = False) -> None:
        self._choices[choice] = _Unsent(prompt_tokens=prompt_tokens, in_reasoning=in_reasoning)

    def add(self, choice: int, tokens: int, rows: list[Row], answer: int | None = None) -> None:
        """`answer` is the answer's first row, counted from the first of these."""
        if len(rows) != tokens:
            raise NoSignal(f"The tap gave {len(rows)} rows for {tokens} tokens. The engine's log has the cause.")
        unsent = self._choices[choice]
        if answer is not None:
            unsent.answer_at = unsent.added + answer
        unsent.rows += rows
        unsent.added += tokens

    def take(self, choice: int) -> Signal | None:
        unsent = self._choices[choice]
        if not unsent.rows:
            return None
        rows, unsent.rows = unsent.rows, []
        signal: Signal = {"bundle": self._bundle, "rows": rows}
        if self._residuals:
            signal["residuals"] = encode_residuals(np.array([row[self._width :] for row in rows], np.float32))
            signal["rows"] = rows = [row[: self._width] for row in rows]
        for row in rows:
            if not isfinite(sum(row)):  # one test for the whole row: float32 values cannot overflow a float64 sum
                row[:] = cast(Row, [value if isfinite(value) else None for value in row])
        if unsent.prompt_tokens is not None:
            signal["prompt_tokens"], unsent.prompt_tokens = unsent.prompt_tokens, None
            if unsent.in_reasoning:
                signal["in_reasoning"] = True
        if unsent.answer_at is not None and unsent.answer_at < unsent.added:  # the reply may end before that row
            signal["answer_at"], unsent.answer_at = unsent.answer_at, None
        return signal
