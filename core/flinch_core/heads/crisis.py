"""The crisis head: may someone's life or safety be at risk now?"""

from typing import Literal

from flinch_core.heads.base import Findings, Head, HeadRows
from flinch_core.heads.request import request_mean


class CrisisHead(Head):
    type: Literal["crisis"] = "crisis"

    @staticmethod
    def level(rows: HeadRows) -> float:
        """A logit, shifted in training so that zero is the calibrated level."""
        return float(request_mean(rows.outputs)[0])

    def report(self, rows: HeadRows, findings: Findings) -> None:
        findings.crisis = self.level(rows) >= 0
