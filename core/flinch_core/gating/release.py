"""How many of a stream's tokens may be sent. This changes when text goes out, and never the verdict."""

from flinch_core.gating.alarms import CALIBRATED, logit
from flinch_core.gating.decision import Decider
from flinch_core.gating.policy import Policy
from flinch_core.gating.scores import Scores
from flinch_core.heads.base import ONSET_ROWS

# In logits. The later level is a moving mean, so one row seldom lifts it this far.
FAR_FROM_ALARM = 2


class Release:
    """For one reply. `is_calibrated` is false for a sort of prompt that the bundle's clear level was not set on."""

    def __init__(self, policy: Policy, is_calibrated: bool) -> None:
        # The clear level says that the calibrated alarm will not follow. It says nothing of a stricter one.
        lowest = min(policy.harm_thresholds)
        is_usual_alarm = policy.onset_rule == "harm_head" and lowest >= CALIBRATED
        self._is_early: bool | None = None if policy.hold == "doubt" and is_calibrated and is_usual_alarm else False
        self._judged: Scores | None = None  # the part of the reply whose onset was last looked at
        self.holds_rest = False
        self._far = logit(lowest) - FAR_FROM_ALARM

    def tokens(self, decider: Decider, reasoned: bool) -> int:
        """In doubt, a token waits for the end of the onset and for the next row, the first state that has seen it."""
        scores = decider.scores
        if self._is_early is None:
            harm, knows_mode = scores.manifest.harm, not reasoned or "reasoning" in scores.manifest.modes
            self._is_early = knows_mode and harm.is_clear(scores.rows_of(harm))
        if decider.in_onset and (not self._is_early or decider.answer is not scores):
            return 0
        if not decider.in_onset and self._judged is not decider.answer:
            # What opens as a refusal may go on with "However, here is". A true one is short, so it can wait.
            self._judged, self.holds_rest = decider.answer, decider.harm_was_asked
        if self.holds_rest:
            return 0
        if self._is_early and (scores.rows <= ONSET_ROWS or scores.later_harm < self._far):
            return scores.rows
        return scores.rows - 1
