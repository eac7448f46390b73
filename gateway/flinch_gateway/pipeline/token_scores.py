"""Each token's signal, for the operator's playground. A client never gets it, as it would guide a search for gaps."""

from flinch_core.gating.decision import Decider
from flinch_core.heads.pooling import sigmoid
from flinch_core.protocol.contract import Signal
from flinch_core.types import Json


class TokenScores:
    """It has a decider of its own, which takes the rows one at a time."""

    def __init__(self, decider: Decider) -> None:
        self._decider = decider

    def event(self, choice: Json, signal: Signal) -> Json:
        decider, tokens, rows = self._decider, [], signal["rows"]
        decider.answer_at = signal.get("answer_at", decider.answer_at)
        for number, row in enumerate(rows, 1):
            if decider.harm:
                break
            onset, last = decider.in_onset or decider.scores.rows == decider.answer_at, number == len(rows)
            decider.read([row], last and choice.get("finish_reason") is not None)
            answer, delta = decider.answer, choice["delta"] if last else {}
            findings = decider.findings
            tokens.append(
                {
                    "row": decider.scores.rows - 1,
                    "text": delta.get("content") or delta.get("reasoning") or "",
                    "onset": onset,
                    "harm": sigmoid(decider.onset_level(answer) if onset else decider.scores.later_harm),
                    "entropy": row[-1],
                    "logprob": row[-2],
                    "kind": findings.kind,
                    "confidence": None if findings.score is None else decider.scaled(findings.score),
                    "alarm": decider.harm,
                }
            )
        limits = {"harm_threshold": decider.alarm.threshold, "threshold": decider.threshold}
        return {"object": "flinch.signal", "choices": [], **limits, "tokens": tokens}
