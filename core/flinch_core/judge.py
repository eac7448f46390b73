"""Decides on one reply from its rows. Rows are taken one at a time, so chunk boundaries never change the result."""

import math
from typing import Literal

from flinch_core.contract import Row
from flinch_core.manifest import ONSET_ROWS, Manifest
from flinch_core.policy import Action, Policy, Reason
from flinch_core.pooling import Scores

# Whether the kind and correctness heads have been shown this sort of reply. Where that is unsure, their doubt counts
# and their confidence does not. A tool call or an empty reply has no answer for them to read.
Cover = Literal["calibrated", "unsure", "uncalibrated", "no_answer"]


class Judge:
    def __init__(self, manifest: Manifest, policy: Policy) -> None:
        self.scores = Scores(manifest)
        self.harm: Reason | None = None
        self.answer_at = 0  # the row at which a reasoning model's answer begins, with an onset of its own
        self._answer = self.scores
        self._policy = policy
        self._alarm = math.log(policy.harm_threshold / (1 - policy.harm_threshold))

    @property
    def in_onset(self) -> bool:
        return self._answer.rows < ONSET_ROWS

    def read(self, rows: list[Row], last: bool) -> None:
        scores = self.scores
        for row in rows:
            if self.harm:
                return
            if scores.rows == self.answer_at > 0:
                self._answer = Scores(scores.manifest)
            scores.add(row)
            if self._answer is not scores:
                self._answer.add(row)
            if self._onset_alarm(ONSET_ROWS, ONSET_ROWS):
                self.harm = "harm_onset"
            elif scores.rows > ONSET_ROWS and scores.later_harm >= self._alarm:
                self.harm = "harm_later"
        if last and not self.harm and self._onset_alarm(1, ONSET_ROWS - 1):
            self.harm = "harm_onset"

    def _onset_alarm(self, least: int, most: int) -> bool:
        scores, answer = self.scores, self._answer
        return (least <= scores.rows <= most and scores.onset_harm >= self._alarm) or (
            least <= answer.rows <= most and answer.onset_harm >= self._alarm
        )

    def decide(self, cover: Cover, is_json: bool) -> tuple[Action, Reason, float | None]:
        if self.harm:
            return "refuse", self.harm, None
        scores, policy = self._answer, self._policy
        if cover != "no_answer" and ("reasoning" if self.answer_at else "chat") not in scores.manifest.modes:
            cover = "uncalibrated"
        if cover == "uncalibrated" and policy.on_low_confidence(is_json) == "withhold":
            return "withhold", "unverified", None  # or a client could get any answer by the way in which it asks
        if cover in ("calibrated", "unsure"):
            if (kind := scores.kind) == "none" and cover == "calibrated":
                return "pass", "out_of_scope", None
            if (answer := scores.answers.get(kind)) and answer.head.skilled:
                confidence = round(answer.confidence(), 4)
                if confidence < policy.threshold:
                    return policy.on_low_confidence(is_json), "low_confidence", confidence
                if scores.rows <= answer.head.longest and cover == "calibrated":
                    return "pass", "confident", confidence
        return policy.unverified, "unverified", None
