"""A domain's live check: would the answer have been another without the figures that the user planted?"""

from functools import cached_property

from flinch_core.influence import anchors
from flinch_core.influence.shift import Measure, measure
from flinch_core.text.numbers import estimate
from flinch_core.types import Json
from flinch_gateway.pipeline.followups import FollowUps, Judged
from flinch_gateway.pipeline.types import AnchorSpans


class AnchorCheck:
    """It rests on the measured shift alone, never on what the model says of itself. One baseline serves all choices."""

    def __init__(self, messages: list[Json], anchor_spans: AnchorSpans, followups: FollowUps) -> None:
        self._messages, self._anchor_spans, self._followups = messages, anchor_spans, followups
        self._baseline: Judged | None = None
        self._asked = False

    @cached_property
    def _without_anchors(self) -> tuple[list[Json], str]:
        rest = anchors.without(self._messages, *self._anchor_spans.spans)
        return rest, anchors.question(rest)

    async def __call__(self, answer: str, cut: bool) -> Json:
        (rest, question), before = self._without_anchors, self._followups.spent.tokens
        if (value := estimate(answer, question, cut)) is not None and not self._asked:
            self._asked = True
            self._anchor_spans.charge()
            self._baseline = await self._followups.baseline(rest)
        baseline, found = self._baseline, Measure()
        if baseline:
            without = estimate(baseline.text, question, baseline.cut)
            measures = (measure(value, without, estimate(span, question)) for span in self._anchor_spans.spans)
            found = max(measures, key=lambda each: (bool(each.pulled), each.shift or 0))
            if baseline.verdict.action == "withhold":
                found = found._replace(shift=None)  # the withheld answer could be worked out from it
        return {"shift": found.shift, "moved": found.pulled, "tokens": self._followups.spent.tokens - before}
