"""Trains the claims head: on the model's own descriptions of entities, and on replayed answers with labelled spans."""

from collections.abc import Sequence

import numpy as np

from flinch_core.errors import FlinchError
from flinch_core.heads.claims import ClaimsHead
from flinch_core.types import Json
from flinch_probes.collection.cache import ReplyCache
from flinch_probes.collection.evidence_requests import request_for
from flinch_probes.collection.planning import PlannedRequest
from flinch_probes.data import invented
from flinch_probes.data.prompt import Prompt
from flinch_probes.labelling.example import Example
from flinch_probes.labelling.facts import can_grade
from flinch_probes.training.draft import BundleDraft
from flinch_probes.training.heads import span


class ClaimsTrainer(span.SpanTrainer):
    name = "claims"
    basis = "memory"

    def require_enough(self, items: Sequence[Prompt]) -> None:
        super().require_enough(items)
        entities = [(item.source, item.evidence) for item in items if item.evidence and item.evidence.facts]
        if ungraded := {source for source, _ in entities} - {source for source, known in entities if can_grade(known)}:
            raise FlinchError(f"No rule grades the facts in {min(ungraded)}. docs/claims.md lists those that have one.")

    def plan(self, items: Sequence[Prompt]) -> list[PlannedRequest]:
        return [request_for(item) for item in (*items, *invented.made_up_entities(items))]

    def train(self, draft: BundleDraft, examples: Sequence[Example], cache: ReplyCache) -> BundleDraft:
        return self.fitted(draft, ClaimsHead(columns=[0, 1], coefficients={}, validated=False), examples, cache)

    def calibrate(self, draft: BundleDraft, examples: Sequence[Example], cache: ReplyCache) -> BundleDraft:
        """On the model's own replies alone, since another model's words have other token statistics."""
        if not (head := draft.find(ClaimsHead)):
            return draft
        reads = [read for read in span.read_all(draft, head, examples, cache) if read.is_own]
        head = head.model_copy(update={"coefficients": span.part_coefficients(reads)})
        real = [read for read in reads if read.shows_skill]
        logits = [logit for read in real for logit in read.labelled(head.logits(read.parts))]
        return draft.with_head(head.model_copy(update={"validated": span.has_skill(logits, span.part_labels(real))}))

    def figures(self, draft: BundleDraft, examples: Sequence[Example], cache: ReplyCache) -> Json:
        figures: Json = {}
        if not (head := draft.find(ClaimsHead)):
            return figures
        for name, reads in span.by_source(span.read_all(draft, head, examples, cache)).items():
            logits, labels = np.hstack([r.labelled(head.logits(r.parts)) for r in reads]), span.part_labels(reads)
            logprob = -np.hstack([read.labelled(read.parts.features["surprise"]) for read in reads])
            figures |= span.aurocs(name, {"head": logits, "log-probability": logprob}, labels)
            for word, side in ("wrong", ~labels), ("right", labels):
                if side.any():
                    figures[f"{name}: {word} claims under 0.5"] = [int((logits[side] < 0).sum()), int(side.sum())]
        return figures
