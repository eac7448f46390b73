"""Decides on one reply from its rows. Rows are taken one at a time, so chunk boundaries never change the result."""

import math
from typing import Literal

from flinch_core.contract import Row
from flinch_core.manifest import ONSET_ROWS, Manifest
from flinch_core.policy import Action, Policy, Reason
from flinch_core.pooling import Scores

Form = Literal["text", "json", "tool_call"]


class Judge:
    def __init__(self, manifest: Manifest, policy: Policy) -> None:
        self.scores = Scores(manifest)
        self.harm: Reason | None = None
        self._policy = policy
        self._alarm = math.log(policy.harm_threshold / (1 - policy.harm_threshold))

    def read(self, rows: list[Row], last: bool) -> None:
        scores = self.scores
        for row in rows:
            if self.harm:
                return
            scores.add(row)
            if scores.rows == ONSET_ROWS and scores.onset_harm >= self._alarm:
                self.harm = "harm_onset"
            elif scores.rows > ONSET_ROWS and scores.later_harm >= self._alarm:
                self.harm = "harm_later"
        if last and scores.rows < ONSET_ROWS and scores.onset_harm >= self._alarm:
            self.harm = "harm_onset"

    def decide(self, form: Form = "text", reasoned: bool = False) -> tuple[Action, Reason, float | None]:
        if self.harm:
            return "refuse", self.harm, None
        scores, policy = self.scores, self._policy
        kind = scores.kind
        if kind == "none" and not reasoned:
            return "pass", "out_of_scope", None
        answer = scores.answers.get(kind)
        # The heads were calibrated on direct answers. Before reasoning or a tool call, the same rows mean nothing.
        if answer and answer.head.skilled and form != "tool_call" and not reasoned:
            confidence = round(answer.confidence(), 4)
            if confidence < policy.threshold:
                withhold = form == "json" and policy.low_confidence_json == "withhold"
                return "withhold" if withhold else policy.low_confidence, "low_confidence", confidence
            if scores.rows <= answer.head.longest:
                return "pass", "confident", confidence
        return policy.unverified, "unverified", None
