"""Each token's signal, for the operator's playground. A client never gets it, as it would guide a search for gaps."""

from flinch_core.gating.decision import Judge
from flinch_core.heads.pooling import sigmoid
from flinch_core.protocol.contract import Signal
from flinch_core.types import Json


class Trace:
    """It has a judge of its own, which takes the rows one at a time."""

    def __init__(self, judge: Judge) -> None:
        self._judge = judge

    def event(self, choice: Json, signal: Signal) -> Json:
        judge, tokens, rows = self._judge, [], signal["rows"]
        judge.answer_at = signal.get("answer_at", judge.answer_at)
        for number, row in enumerate(rows, 1):
            if judge.harm:
                break
            onset, last = judge.in_onset or judge.scores.rows == judge.answer_at, number == len(rows)
            judge.read([row], last and choice.get("finish_reason") is not None)
            answer, delta = judge.answer, choice["delta"] if last else {}
            findings = judge.findings
            tokens.append(
                {
                    "row": judge.scores.rows - 1,
                    "text": delta.get("content") or delta.get("reasoning") or "",
                    "onset": onset,
                    "harm": sigmoid(judge.onset_level(answer) if onset else judge.scores.later_harm),
                    "entropy": row[-1],
                    "logprob": row[-2],
                    "kind": findings.kind,
                    "confidence": None if findings.score is None else judge.scaled(findings.score),
                    "alarm": judge.harm,
                }
            )
        limits = {"harm_threshold": judge.policy.harm_threshold, "threshold": judge.threshold}
        return {"object": "flinch.signal", "choices": [], **limits, "tokens": tokens}
