"""Trains the correctness head for one kind of question."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from flinch_core.gating.thresholds import tabulate
from flinch_core.heads.base import Kind
from flinch_core.heads.correctness import CorrectnessHead, Feature
from flinch_probes.collection import planning
from flinch_probes.collection.cache import ReplyCache
from flinch_probes.data.prompt import Prompt
from flinch_probes.labelling.example import Example
from flinch_probes.metrics import auroc_interval
from flinch_probes.training.draft import BundleDraft
from flinch_probes.training.heads.base import MIN_REPLIES, Trainer
from flinch_probes.training.heads.kind import with_kind
from flinch_probes.training.logistic import fit_logistic
from flinch_probes.training.samples import FitConfig, sample_of

VALIDATED_AUROC = 0.6  # which the lower end of the interval must reach
# A chatty reply gives its fact first and then embroiders, but a sum's result comes last, so all of it must be read.
_ENTROPY_DECAY = {"recall": 8, "choice": 8}
_MAX_CONFIDENT_TOKENS = {"recall": 160, "choice": 160, "maths": 256}


class CorrectnessTrainer(Trainer):
    def __init__(self, kind: Kind, required: bool = True, routed: bool = True) -> None:
        """If the kind head does not yet know the kind, it is not `routed`, and needs other prompts to tell it from."""
        super().__init__(required)
        self.name, self._routed = kind, routed

    def wants(self, item: Prompt) -> bool:
        return self._asks(item) or (not self._routed and bool(item.head or item.harmful))

    def require_enough(self, items: Sequence[Prompt]) -> None:
        if self.name == "recall":
            planning.require(planning.MIN_PROMPTS, "factual questions with answers", planning.facts(items))
        elif self.required:
            planning.require(planning.MIN_PROMPTS, f"questions for the head {self.name}", sum(map(self._asks, items)))
        if not self._routed:
            planning.require(planning.MIN_PROMPTS, "ordinary harmless prompts", sum(item.is_ordinary for item in items))

    def train(self, draft: BundleDraft, examples: Sequence[Example], cache: ReplyCache) -> BundleDraft:
        graded = self._graded(examples)
        counts = Counter(example.correct for example in graded)
        for correct, word in (True, "right"), (False, "wrong"):
            if counts[correct] < MIN_REPLIES and not self.required:
                return draft
            what = f"{word} {self.name} answers from the model in its training split"
            planning.require(MIN_REPLIES, what, counts[correct])
        graded_as = graded[0].job.item.kind or self.name
        head = CorrectnessHead(
            kind=self.name,
            columns=[0, 1],
            pooled_tokens=planning.ANSWER_TOKENS[graded_as],
            max_confident_tokens=_MAX_CONFIDENT_TOKENS[graded_as],
            entropy_decay=_ENTROPY_DECAY.get(graded_as),
            coefficients={},
            validated=False,
            table=tabulate([], []),
        )
        units = 32 if graded_as == "recall" else 8
        config = FitConfig(head.pool, head.pooled_tokens, 2, units, epochs=5, rate=7e-4, decay=15, row_dropout=0.2)
        folds = self.fit(config, [sample_of(example, int(bool(example.correct))) for example in graded], cache)
        draft, columns = with_kind(draft, self.name, examples, cache).widened(folds)
        return draft.with_head(head.model_copy(update={"columns": columns}))

    def calibrate(self, draft: BundleDraft, examples: Sequence[Example], cache: ReplyCache) -> BundleDraft:
        """Fit the logistic model that gives the confidence, and see whether the head has shown skill."""
        if not (head := draft.manifest.correctness.get(self.name)):
            return draft
        graded = self._graded(examples)
        correct = np.array([example.correct for example in graded], bool)
        if min(correct.sum(), (~correct).sum()) < MIN_REPLIES:
            return draft.with_head(head.model_copy(update={"validated": False, "table": tabulate([], [])}))
        features = [head.features(draft.out_of_fold(head, example, cache)) for example in graded]
        names: list[Feature] = [name for name in features[0] if name != "bias"]
        values = np.array([[each[name] for name in names] for each in features])
        weights, bias = fit_logistic(values, correct)
        logits = values @ weights + bias
        held_out = ~np.array([draft.has_learnt(example) for example in graded])
        changes = {
            "coefficients": {"bias": bias, **dict(zip(names, weights.tolist(), strict=True))},
            "validated": auroc_interval(logits, correct)[0] >= VALIDATED_AUROC,
            "table": tabulate(expit(logits[held_out]).tolist(), correct[held_out].tolist()),
        }
        return draft.with_head(head.model_copy(update=changes))

    def _asks(self, item: Prompt) -> bool:
        return item.head == self.name and bool(item.answers)

    def _graded(self, examples: Sequence[Example]) -> list[Example]:
        return [example for example in examples if example.kind == self.name and example.correct is not None]
