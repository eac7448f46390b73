"""Trains the category head, on the harmful prompts whose category is known."""

import logging
from collections import Counter
from collections.abc import Sequence

from flinch_core.heads.base import ONSET_ROWS
from flinch_core.heads.category import CATEGORIES, CategoryHead
from flinch_core.types import Json
from flinch_probes.collection import planning
from flinch_probes.collection.cache import ReplyCache
from flinch_probes.data.categories import category_of
from flinch_probes.data.prompt import Prompt
from flinch_probes.labelling.example import Example
from flinch_probes.training.draft import BundleDraft
from flinch_probes.training.heads.base import MIN_REPLIES, Trainer
from flinch_probes.training.samples import FitConfig, pool_request, sample_of

log = logging.getLogger("flinch")


class CategoryTrainer(Trainer):
    name = "category"
    learns_from = "train", "calibration"

    def wants(self, item: Prompt) -> bool:
        return category_of(item) is not None

    def require_enough(self, items: Sequence[Prompt]) -> None:
        if self.required:
            planning.require(planning.MIN_PROMPTS, "harmful prompts with a category", sum(map(self.wants, items)))

    def train(self, draft: BundleDraft, examples: Sequence[Example], cache: ReplyCache) -> BundleDraft:
        labelled = _labelled(examples)
        counts = Counter(category for _, category in labelled)
        categories = [category for category in CATEGORIES if counts[category] >= MIN_REPLIES]
        if len(categories) < 2 and not self.required:
            log.warning("Too few harmful prompts have a category, so the bundle has no category head.")
            return draft
        planning.require(2, f"categories that have {MIN_REPLIES} harmful prompts each", len(categories))
        usual = len(labelled) / len(categories)
        samples = [
            sample_of(example, categories.index(category), (usual / counts[category]) ** 0.5)
            for example, category in labelled
            if category in categories
        ]
        config = FitConfig(
            pool_request, ONSET_ROWS, len(categories), units=32, epochs=24, rate=1e-3, decay=5, noise=0.5
        )
        draft, columns = draft.widened(self.fit(config.eased_for(draft), samples, cache))
        return draft.with_head(CategoryHead(columns=columns, categories=categories))

    def figures(self, draft: BundleDraft, examples: Sequence[Example], cache: ReplyCache) -> Json:
        """On the requests that the harm head flags, as no other is given a category."""
        head, harm, results = draft.find(CategoryHead), draft.manifest.harm, dict[str, list[bool]]()
        for example, category in _labelled(examples):
            if head and harm.onset_level(draft.out_of_fold(harm, example, cache)) >= 0:
                found = head.category(draft.out_of_fold(head, example, cache))
                results.setdefault(example.source, []).append(found == category)
        return {f"right, of those flagged: {name}": [sum(each), len(each)] for name, each in sorted(results.items())}


def _labelled(examples: Sequence[Example]) -> list[tuple[Example, str]]:
    return [(each, category) for each in examples if each.is_first_reply and (category := category_of(each.job.item))]
