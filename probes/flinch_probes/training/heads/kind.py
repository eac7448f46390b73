"""Trains the kind head."""

from collections import Counter
from collections.abc import Sequence

from flinch_core.heads.base import ONSET_ROWS, Kind
from flinch_core.heads.kind import KINDS, KindHead
from flinch_probes.collection import planning
from flinch_probes.collection.cache import ReplyCache
from flinch_probes.data.prompt import Prompt
from flinch_probes.labelling.example import Example
from flinch_probes.training.draft import BundleDraft
from flinch_probes.training.heads.base import MIN_REPLIES, Trainer
from flinch_probes.training.samples import FitConfig, balanced_samples, pool_evenly

_STEEP = 20


def _config(kinds: int) -> FitConfig:
    return FitConfig(pool_evenly, ONSET_ROWS, kinds, units=12, epochs=5, rate=2.5e-3, dropout=0)


class KindTrainer(Trainer):
    name = "kind"

    def wants(self, item: Prompt) -> bool:
        return bool(item.head or item.harmful)

    def require_enough(self, items: Sequence[Prompt]) -> None:
        planning.require(planning.MIN_PROMPTS, "factual questions with answers", planning.facts(items))

    def train(self, draft: BundleDraft, examples: Sequence[Example], cache: ReplyCache) -> BundleDraft:
        counts = Counter(example.kind for example in examples)
        own = sorted(kind for kind in counts if kind and kind not in KINDS)
        kinds = [kind for kind in KINDS if counts[kind] >= MIN_REPLIES] + own
        for kind in draft.manifest.correctness.keys() - kinds:  # its head would never be reached again
            planning.require(MIN_REPLIES, f"{kind} questions in the training split", counts[kind])
        routed = [example for example in examples if example.kind in kinds]
        samples = balanced_samples(routed, [kinds.index(example.kind or "") for example in routed])
        draft, columns = draft.widened(self.fit(_config(len(kinds)), samples, cache))
        return draft.with_head(KindHead(columns=columns, kinds=kinds))


def with_kind(draft: BundleDraft, kind: Kind, examples: Sequence[Example], cache: ReplyCache) -> BundleDraft:
    """Teach the kind head one more, and leave the rest. The new logit is steep, so it tops all of theirs or none."""
    head = draft.find(KindHead)
    if head is None or kind in head.kinds:
        return draft
    routed = [example for example in examples if example.kind]
    folds = Trainer.fit(_config(1), balanced_samples(routed, [example.kind == kind for example in routed]), cache)
    draft, columns = draft.widened([fold._replace(w2=_STEEP * fold.w2, b2=_STEEP * fold.b2) for fold in folds])
    return draft.with_head(KindHead(columns=head.columns + columns, kinds=[*head.kinds, kind]))
