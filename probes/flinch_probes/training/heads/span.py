"""What the trainers of the grounding and claims heads share."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from flinch_core.bundle.io import ProbeWeights
from flinch_core.gating.checks import answer_of
from flinch_core.heads.base import HeadRows
from flinch_core.heads.claims import ClaimsHead
from flinch_core.heads.grounding import GroundingHead
from flinch_core.heads.pooling import Array
from flinch_core.heads.span import MAX_ROWS, Answer, Parts
from flinch_core.text.conversation import Basis, Conversation
from flinch_core.types import Json
from flinch_probes import metrics
from flinch_probes.collection import planning
from flinch_probes.collection.cache import ReplyCache
from flinch_probes.data import invented
from flinch_probes.data.prompt import Prompt
from flinch_probes.labelling.example import Example
from flinch_probes.training import network
from flinch_probes.training.draft import BundleDraft
from flinch_probes.training.heads.base import MIN_REPLIES, Trainer
from flinch_probes.training.heads.correctness import VALIDATED_AUROC
from flinch_probes.training.logistic import fit_logistic
from flinch_probes.training.samples import UNLABELLED, FitConfig, sample_of

_FIT = FitConfig(None, MAX_ROWS, 1, units=8, epochs=5, rate=7e-4, decay=15, noise=0.7)


class Read(NamedTuple):
    """A reply as a head reads it, with the label of each part."""

    example: Example
    conversation: Conversation
    rows: HeadRows
    answer: Answer
    parts: Parts
    labels: list[bool | None]

    @property
    def is_own(self) -> bool:
        return "reply" not in self.example.job.request

    @property
    def shows_skill(self) -> bool:
        """Short notes and made-up entities are so easy that they would flatter a head."""
        return self.is_own and self.example.source not in invented.SOURCES

    def labelled(self, values: Array) -> Array:
        return np.asarray(values)[np.array([label is not None for label in self.labels], bool)]


class SpanTrainer(Trainer):
    basis: Basis

    def accepts(self, item: Prompt) -> bool:
        return self.wants(item)

    def wants(self, item: Prompt) -> bool:
        return bool(item.evidence and item.evidence.basis == self.basis)

    def require_enough(self, items: Sequence[Prompt]) -> None:
        if self.required:
            super().require_enough(items)

    def fitted(
        self, draft: BundleDraft, head: GroundingHead | ClaimsHead, examples: Sequence[Example], cache: ReplyCache
    ) -> BundleDraft:
        """Each column is a probe of its own: for the token that a row predicts, and for the one that it has seen."""
        blank, _ = draft.widened([_blank(draft)] * len(draft.folds))
        placed = head.model_copy(update={"columns": [draft.manifest.outputs] * 2})
        reads = [read for read in read_all(blank, placed, examples, cache) if any(x is not None for x in read.labels)]
        for label, word in (True, "sound"), (False, "faulty"):
            found = sum(label in read.labels for read in reads)
            if found < MIN_REPLIES and not self.required:
                return draft
            planning.require(MIN_REPLIES, f"{self.name} replies with a {word} part in the training split", found)
        targets, columns = [_token_targets(read) for read in reads], list[int]()
        for delay in 0, 1:
            samples = [
                sample_of(read.example, ([UNLABELLED] * delay + each)[: len(each)])
                for read, each in zip(reads, targets, strict=True)
            ]
            draft, added = draft.widened(self.fit(_FIT.eased_for(draft), samples, cache))
            columns += added
        return draft.with_head(head.model_copy(update={"columns": columns}))


def read_all(
    draft: BundleDraft, head: GroundingHead | ClaimsHead, examples: Sequence[Example], cache: ReplyCache
) -> list[Read]:
    """With rows from weights that have not seen the reply. Those that reasoned, or have no offsets, are left out."""
    reads = []
    for example in examples:
        reply, conversation = cache[example.job.request], Conversation(example.job.request["messages"])
        rows = draft.out_of_fold(head, example, cache, all_rows=True)
        rows = rows._replace(table=rows.table[:MAX_ROWS])
        if not reply.answer_at and (answer := answer_of(reply.text, reply.chars, len(reply.stats), MAX_ROWS)):
            parts = head.parts(rows, answer, conversation)
            labels = [example.marks.label(*place) for place in parts.ranges]
            reads.append(Read(example, conversation, rows, answer, parts, labels))
    return reads


def part_labels(reads: Sequence[Read]) -> Array:
    return np.array([label for read in reads for label in read.labels if label is not None], bool)


def part_coefficients(reads: Sequence[Read]) -> dict[str, float]:
    """Empty where there are too few labels."""
    if not metrics.has_both(labels := part_labels(reads), MIN_REPLIES):
        return {}
    names = reads[0].parts.features
    return stacked({name: np.hstack([r.labelled(r.parts.features[name]) for r in reads]) for name in names}, labels)


def stacked(features: Mapping[str, Array], labels: Array) -> dict[str, float]:
    weights, bias = fit_logistic(np.column_stack(list(features.values())), labels)
    return {"bias": bias, **dict(zip(features, weights.tolist(), strict=True))}


def has_skill(scores: Array, labels: Array) -> bool:
    return metrics.has_both(labels, MIN_REPLIES) and metrics.auroc_interval(scores, labels)[0] >= VALIDATED_AUROC


def by_source(reads: Sequence[Read]) -> dict[str, list[Read]]:
    """The replies that can show skill also make one group."""
    groups = {"own replies": [read for read in reads if read.shows_skill]}
    for read in sorted(reads, key=lambda read: read.example.source):
        groups.setdefault(read.example.source, []).append(read)
    return {name: members for name, members in groups.items() if members}


def aurocs(name: str, scores: Mapping[str, Array], labels: Array) -> Json:
    """The first of the scores is the head's, and the rest are baselines."""
    figures: Json = {f"{name}: right": [int(np.sum(labels)), len(labels)]} if len(labels) else {}
    for method, values in scores.items() if metrics.has_both(labels) else ():
        low, high = metrics.auroc_interval(values, labels)
        figures[f"{name}: AUROC, {method}"] = f"{metrics.auroc(values, labels):.3f} ({low:.3f} to {high:.3f})"
    return figures


def _blank(draft: BundleDraft) -> ProbeWeights:
    """One column of zeros, with which a head can find its parts before it has weights."""
    empty = network.empty(draft.manifest.fingerprint.hidden_size)
    return empty._replace(w2=np.zeros((0, 1), np.float32), b2=np.zeros(1, np.float32))


def _token_targets(read: Read) -> list[int]:
    ends = read.answer.token_ends
    targets = np.full(len(ends), UNLABELLED)
    for (start, end), label in zip(read.parts.ranges, read.labels, strict=True):
        if label is not None:
            targets[np.searchsorted(ends, start, "right") : np.searchsorted(ends, end) + 1] = label
    return list(map(int, targets))
