from typing import Literal

from flinch_core.heads.base import Findings, Head, HeadRows
from flinch_core.heads.pooling import sigmoid


class DigitsHead(Head):
    type: Literal["digits"] = "digits"

    @property
    def max_rows(self) -> None:
        return None

    def report(self, rows: HeadRows, findings: Findings) -> None:
        findings.token_scores = [sigmoid(logit) for logit in rows.outputs[:, 0]]
