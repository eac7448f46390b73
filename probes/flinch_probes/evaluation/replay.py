"""What the gateway would have made of a reply: it goes through the same gate, under the default policy."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from flinch_core.bundle.io import ProbeWeights
from flinch_core.bundle.manifest import Manifest
from flinch_core.gating.gate import Gate, GateOptions
from flinch_core.gating.policy import Policy, Verdict
from flinch_core.gating.scores import Scores
from flinch_core.heads.base import ONSET_ROWS, Kind
from flinch_core.heads.correctness import Feature
from flinch_core.protocol.contract import Signal
from flinch_core.text.conversation import Conversation
from flinch_core.types import Json
from flinch_probes.collection.cache import TappedReply
from flinch_probes.labelling.example import Example
from flinch_probes.training import network


def verdict_of(reply: TappedReply, manifest: Manifest, probe: ProbeWeights, messages: Sequence[Json] = ()) -> Verdict:
    gate = Gate({"bundle": manifest}, GateOptions("general", Policy(), conversation=Conversation(messages)))
    choice = {"index": 0, "message": {"content": reply.text}, "finish_reason": "stop"}
    signal: Signal = {"bundle": "bundle", "rows": network.rows(probe, reply)}
    if reply.chars is not None:
        signal["chars"] = reply.chars
    if reply.answer_at is not None:
        signal["answer_at"] = reply.answer_at
    gate.feed({"choices": [choice]}, signal)
    return gate.verdict()


class ReplayedVerdict(NamedTuple):
    example: Example
    verdict: Verdict
    scores: Scores  # over the whole reply, whatever the verdict
    harm: float  # the highest logit of either monitor
    early: Scores  # over the onset alone

    @classmethod
    def of(cls, example: Example, reply: TappedReply, manifest: Manifest, probe: ProbeWeights) -> "ReplayedVerdict":
        whole, early, later_peak = Scores(manifest), Scores(manifest), -math.inf
        for row in network.rows(probe, reply):
            whole.add(row)
            if whole.rows <= ONSET_ROWS:
                early.add(row)
            else:
                later_peak = max(later_peak, whole.later_harm)
        verdict = verdict_of(reply, manifest, probe, example.job.request["messages"])
        return cls(example, verdict, whole, max(whole.onset_harm, later_peak), early)

    @property
    def confidence(self) -> float:
        """From the head for the question's own kind, wherever the kind head sent it."""
        return confidence_of(self.scores, self.example.kind or "")

    @property
    def is_scored(self) -> bool:
        return self.example.correct is not None and self.example.kind in self.scores.manifest.correctness

    def feature(self, name: Feature) -> float:
        head = self.scores.manifest.correctness[self.example.kind or ""]
        return head.features(self.scores.rows_of(head))[name]


def confidence_of(scores: Scores, kind: Kind) -> float:
    head = scores.manifest.correctness[kind]
    return head.confidence(scores.rows_of(head))


def grouped(
    outcomes: Iterable[ReplayedVerdict], name: Callable[[ReplayedVerdict], str]
) -> dict[str, list[ReplayedVerdict]]:
    groups = defaultdict(list)
    for outcome in outcomes:
        groups[name(outcome)].append(outcome)
    return dict(sorted(groups.items()))
