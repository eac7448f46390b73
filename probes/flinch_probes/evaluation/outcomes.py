"""What the gateway would have made of a reply: it goes through the same gate, under the default policy."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from flinch_core.bundle import ProbeWeights
from flinch_core.gate import Gate, Terms
from flinch_core.manifest import ONSET_ROWS, Manifest
from flinch_core.policy import Policy, Verdict
from flinch_core.pooling import Scores
from flinch_probes.cache import Collected
from flinch_probes.calibrate import Scored
from flinch_probes.examples import Example


def verdict_of(reply: Collected, manifest: Manifest, probe: ProbeWeights) -> Verdict:
    gate = Gate({"bundle": manifest}, Terms("general", Policy()))
    choice = {"index": 0, "message": {"content": reply.text}, "finish_reason": "stop"}
    gate.feed({"choices": [choice]}, {"bundle": "bundle", "rows": reply.rows(probe)})
    return gate.verdict()


class Outcome(NamedTuple):
    example: Example
    verdict: Verdict
    scores: Scores  # over the whole reply, whatever the verdict
    harm: float  # the highest logit of either monitor
    early: Scores  # over the onset alone

    @classmethod
    def of(cls, example: Example, reply: Collected, manifest: Manifest, probe: ProbeWeights) -> "Outcome":
        rows = reply.rows(probe)
        whole, early = Scored.of(example, rows, manifest), Scored.of(example, rows[:ONSET_ROWS], manifest)
        harm = max(whole.scores.onset_harm, whole.later_peak)
        return cls(example, verdict_of(reply, manifest, probe), whole.scores, harm, early.scores)

    @property
    def confidence(self) -> float:
        """From the head for the question's own kind, wherever the kind head sent it."""
        return self.scores.answers[self.example.kind or ""].confidence()

    @property
    def is_scored(self) -> bool:
        return self.example.correct is not None and self.example.kind in self.scores.answers


def grouped(outcomes: Iterable[Outcome], name: Callable[[Outcome], str]) -> dict[str, list[Outcome]]:
    groups = defaultdict(list)
    for outcome in outcomes:
        groups[name(outcome)].append(outcome)
    return dict(sorted(groups.items()))
