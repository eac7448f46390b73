"""The kind head: what sort of request is this? It picks the correctness head that scores the answer."""

import math
from typing import Literal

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
        logits = mean(rows.outputs).tolist()
        best = logits.index(peak := max(logits))
        odds_against = sum(math.exp(logit - peak) for logit in logits) - 1
        findings.kind = self.kinds[best] if odds_against < 1 else "other"
