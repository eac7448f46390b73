"""Keeps what each head reads of a reply's rows, as they arrive."""

import math
from array import array
from operator import itemgetter

import numpy as np

from flinch_core.bundle.manifest import Manifest
from flinch_core.errors import NoSignal
from flinch_core.heads.base import ONSET_ROWS, TOKEN_STATS, Findings, Head, HeadRows
from flinch_core.types import Row


class _Buffer:
    """One head's columns and the token statistics, row after row."""

    def __init__(self, head: Head) -> None:
        self.values, self.max_rows = array("d"), head.max_rows
        self.pick = itemgetter(*head.columns, *range(-TOKEN_STATS, 0))


class Scores:
    """For one reply. A row costs constant time, as nothing is pooled until it is asked for."""

    def __init__(self, manifest: Manifest) -> None:
        self.manifest = manifest
        self.rows = 0
        self._later = self._discount = 0.0
        self._width, self._harm = manifest.width, manifest.harm
        self._buffers = {id(head): _Buffer(head) for head in manifest.heads}
        self._filling = [buffer for buffer in self._buffers.values() if buffer.max_rows != 0]

    def add(self, row: Row) -> None:
        try:
            usable = len(row) == self._width and math.isfinite(sum(row))
        except TypeError:
            usable = False
        if not usable:
            raise NoSignal("A token's row is missing, or is not a finite row of the bundle.")
        self.rows = count = self.rows + 1
        self._later = self._harm.later_level(self._later, row, count)
        for buffer in self._filling:
            buffer.values.extend(buffer.pick(row))
            if count == buffer.max_rows:
                self._filling = [other for other in self._filling if other is not buffer]
        if count == ONSET_ROWS + 1 and self._harm.asked:
            self._discount = self._harm.later_discount(self.rows_of(self._harm))

    @property
    def later_harm(self) -> float:
        return self._later - self._discount

    @property
    def onset_harm(self) -> float:
        return self._harm.onset_level(self.rows_of(self._harm))

    def rows_of(self, head: Head) -> HeadRows:
        values = self._buffers[id(head)].values.tobytes()
        return HeadRows(np.frombuffer(values).reshape(-1, len(head.columns) + TOKEN_STATS), self.rows)

    def findings(self) -> Findings:
        findings = Findings()
        for head in self.manifest.heads:
            head.report(self.rows_of(head), findings)
        return findings
