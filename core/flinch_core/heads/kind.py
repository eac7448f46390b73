"""The kind head: what sort of request is this? It picks the correctness head that scores the answer."""

from typing import Literal

import numpy as np
from pydantic import Field

from flinch_core.heads.base import Findings, Head, HeadRows, Kind
from flinch_core.heads.pooling import mean

KINDS = "recall", "maths", "choice", "other", "none"


class KindHead(Head):
    type: Literal["kind"] = "kind"
    kinds: list[Kind] = Field(min_length=1)  # one for each column

    @property
    def width(self) -> int:
        return len(self.kinds)

    def report(self, rows: HeadRows, findings: Findings) -> None:
        """In doubt it is "other", which is neither called confident nor let off as having no right answer."""
        logits = mean(rows.outputs)
        best = logits.argmax()
        odds_against = np.exp(logits - logits[best]).sum() - 1
        findings.kind = self.kinds[best] if odds_against < 1 else "other"
