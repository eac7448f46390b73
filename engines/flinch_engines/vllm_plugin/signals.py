"""Gathers the rows that reach the API server into each choice's `Signal`."""

from math import isfinite
from typing import cast

import numpy as np

from flinch_core.contract import Row, Signal, encode_residuals
from flinch_core.errors import NoSignal


class Signals:
    """One request's rows, held from their arrival until a chunk takes them: a parser may swallow the first chunk."""

    def __init__(self, bundle: str | None, width: int, residuals: bool) -> None:
        self._bundle, self._width, self._residuals = bundle, width, residuals
        self._held: dict[int, list[Row]] = {}
        self._begun: set[int] = set()
        self.prompt_tokens = 0

    def add(self, choice: int, tokens: int, rows: list[Row]) -> None:
        if len(rows) != tokens:
            raise NoSignal(f"The tap gave {len(rows)} rows for {tokens} tokens. The engine's log has the cause.")
        if choice in self._held:
            self._held[choice] += rows
        else:
            self._held[choice] = rows

    def take(self, choice: int) -> Signal | None:
        rows = self._held.pop(choice, None)
        if not rows:
            return None
        signal: Signal = {"bundle": self._bundle, "rows": rows}
        if self._residuals:
            signal["residuals"] = encode_residuals(np.array([row[self._width :] for row in rows], np.float32))
            signal["rows"] = rows = [row[: self._width] for row in rows]
        for row in rows:
            if not isfinite(sum(row)):  # one test for the whole row: float32 values cannot overflow a float64 sum
                row[:] = cast(Row, [value if isfinite(value) else None for value in row])
        if choice not in self._begun:
            self._begun.add(choice)
            signal["prompt_tokens"] = self.prompt_tokens
        return signal
