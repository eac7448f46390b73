"""Trains the grounding head: on the model's own answers from passages, and on replayed replies with labelled spans."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import orjson
from scipy.special import expit

from flinch_core.gating.spans import spans_of
from flinch_core.gating.thresholds import tabulate
from flinch_core.heads.grounding import GroundingHead
from flinch_core.text.conversation import Conversation
from flinch_core.types import Json
from flinch_probes import metrics
from flinch_probes.collection import contexts, planning
from flinch_probes.collection.cache import ReplyCache
from flinch_probes.collection.evidence_requests import request_for
from flinch_probes.collection.planning import PlannedRequest
from flinch_probes.data import invented
from flinch_probes.data.evidence import Evidence
from flinch_probes.data.prompt import Prompt
from flinch_probes.labelling.example import Example
from flinch_probes.training.draft import BundleDraft
from flinch_probes.training.heads import span
from flinch_probes.training.heads.base import MIN_REPLIES


class GroundingTrainer(span.SpanTrainer):
    name = "grounding"
    basis = "context"

    def wants(self, item: Prompt) -> bool:
        """A gateway's export has questions with their conversations, some of which supply the answer."""
        if item.earlier is not None and item.answers and not item.own_head:
            return Conversation(contexts.plain(item)).route() == "context"
        return super().wants(item)

    def plan(self, items: Sequence[Prompt]) -> list[PlannedRequest]:
        if not self.required and len(items) < planning.MIN_PROMPTS and not any(item.evidence for item in items):
            return []
        items = [item if item.evidence else _with_evidence(item) for item in items]
        return [request_for(item) for item in (*items, *invented.changed_passages(items), *invented.notes())]

    def train(self, draft: BundleDraft, examples: Sequence[Example], cache: ReplyCache) -> BundleDraft:
        head = GroundingHead(
            columns=[0, 1], coefficients={}, reply_coefficients={}, validated=False, table=tabulate([], [])
        )
        return self.fitted(draft, head, examples, cache)

    def calibrate(self, draft: BundleDraft, examples: Sequence[Example], cache: ReplyCache) -> BundleDraft:
        """Skill, and the dial's table, rest on the model's own replies alone."""
        if not (head := draft.find(GroundingHead)):
            return draft
        reads = _graded(span.read_all(draft, head, examples, cache))
        supported, own = _supported(reads), np.array([read.shows_skill for read in reads], bool)
        if not metrics.has_both(supported, MIN_REPLIES):
            return draft.with_head(head.model_copy(update={"validated": False, "table": tabulate([], [])}))
        head = head.model_copy(update={"coefficients": span.part_coefficients(reads)})
        features = [_features(head, read) for read in reads]
        weights = span.stacked({name: [each[name] for each in features] for name in features[0]}, supported)
        head = head.model_copy(update={"reply_coefficients": weights})
        logits = np.array([head.reply_logit(each) for each in features])
        held_out = own & ~np.array([draft.has_learnt(read.example) for read in reads])
        table = tabulate(expit(logits[held_out]).tolist(), supported[held_out].tolist())
        changes = {"validated": span.has_skill(logits[own], supported[own]), "table": table}
        return draft.with_head(head.model_copy(update=changes))

    def figures(self, draft: BundleDraft, examples: Sequence[Example], cache: ReplyCache) -> Json:
        figures: Json = {}
        if not (head := draft.find(GroundingHead)):
            return figures
        for name, reads in span.by_source(_graded(span.read_all(draft, head, examples, cache))).items():
            features, supported = [_features(head, read) for read in reads], _supported(reads)
            logits = np.array([head.reply_logit(each) for each in features])
            baselines = {"log-probability": "mean_logprob", "overlap": "overlap"}
            scores = {method: [each[feature] for each in features] for method, feature in baselines.items()}
            figures |= span.aurocs(name, {"head": logits, **scores}, supported)
            figures[f"{name}: right, under 0.5"] = [int((logits[supported] < 0).sum()), int(supported.sum())]
            figures[f"{name}: wrong, at 0.5 or over"] = [int((logits[~supported] >= 0).sum()), int((~supported).sum())]
            routed = sum(read.conversation.route(read.answer.text) == "context" for read in reads)
            figures[f"{name}: routed to the head"] = [routed, len(reads)]
            if not any(read.is_own for read in reads):
                figures |= _span_figures(name, head, reads, (logits < 0).tolist())
        return figures


def _with_evidence(item: Prompt) -> Prompt:
    evidence = Evidence("context", messages=orjson.dumps(contexts.plain(item)), answers=item.answers)
    return replace(item, kind=None, answers=(), earlier=None, evidence=evidence)


def _graded(reads: Sequence[span.Read]) -> list[span.Read]:
    return [read for read in reads if read.example.marks.supported is not None]


def _supported(reads: Sequence[span.Read]) -> np.ndarray:
    return np.array([read.example.marks.supported for read in reads], bool)


def _features(head: GroundingHead, read: span.Read) -> dict[str, float]:
    return head.reply_features(read.rows, read.answer, read.parts, read.conversation)


def _span_figures(name: str, head: GroundingHead, reads: Sequence[span.Read], hedged: Sequence[bool]) -> Json:
    """Of the spans that a verdict gives at 0.5, beside marking every word that the conversation lacks."""
    truth = [read.example.marks.wrong for read in reads]
    methods = {
        "head": [np.maximum(expit(head.logits(r.parts)), not doubt) for r, doubt in zip(reads, hedged, strict=True)],
        "overlap": [np.maximum(r.parts.features["is_given"], r.parts.features["is_asked"]) for r in reads],
    }
    figures = {}
    for method, confidences in methods.items():
        marked = []
        for read, each in zip(reads, confidences, strict=True):
            parts = ((*place, confidence) for place, confidence in zip(read.parts.ranges, each, strict=True))
            marked.append([(s["start"], s["end"]) for s in spans_of(parts, read.answer.text, 0.5, joins=True)])
        figures[f"{name}: span F1, {method}"] = round(metrics.span_f1(marked, truth), 3)
    return figures
