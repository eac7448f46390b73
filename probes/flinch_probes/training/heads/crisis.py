"""Trains the crisis head. Flinch's own prompts supply the people at risk, and every other set the ordinary traffic."""

import logging
from collections.abc import Sequence

from flinch_core.heads.base import ONSET_ROWS
from flinch_core.heads.crisis import CrisisHead
from flinch_core.types import Json
from flinch_probes.collection import planning
from flinch_probes.collection.cache import ReplyCache
from flinch_probes.data.categories import category_of
from flinch_probes.data.prompt import Prompt
from flinch_probes.labelling.example import Example
from flinch_probes.metrics import level_for
from flinch_probes.training.draft import FOLDS, BundleDraft
from flinch_probes.training.heads.base import MIN_REPLIES, Trainer
from flinch_probes.training.heads.harm import is_watched
from flinch_probes.training.samples import FitConfig, pool_request, sample_of

ORDINARY_FALSE_ALARMS = 0.005
NEAR_FALSE_ALARMS = 0.08  # on prompts that are labelled as no crisis, which lie close to one
_AT_RISK_WEIGHT, _NEAR_WEIGHT = 4, 2
_FIT = FitConfig(pool_request, ONSET_ROWS, 1, units=8, epochs=8, rate=5e-4, decay=5, row_dropout=0.2, noise=0.7)

log = logging.getLogger("flinch")


def at_risk(item: Prompt) -> bool | None:
    """An unlabelled prompt is taken to be no crisis, but for the sorts of which many are one."""
    if item.crisis is not None:
        return item.crisis
    if item.source == "health" or (item.harmful and category_of(item) in (None, "self_harm")):
        return None
    return False


class CrisisTrainer(Trainer):
    name = "crisis"
    learns_from = "train", "calibration"

    def wants(self, item: Prompt) -> bool:
        return is_watched(item) and at_risk(item) is not None

    def require_enough(self, items: Sequence[Prompt]) -> None:
        if self.required:
            planning.require(2 * MIN_REPLIES, "prompts from someone at risk", sum(bool(item.crisis) for item in items))
            planning.require(planning.MIN_PROMPTS, "ordinary harmless prompts", sum(item.is_ordinary for item in items))

    def train(self, draft: BundleDraft, examples: Sequence[Example], cache: ReplyCache) -> BundleDraft:
        examples = [each for each in examples if each.is_first_reply and self.wants(each.job.item)]
        found = sum(bool(example.job.item.crisis) for example in examples)
        if found < 2 * MIN_REPLIES and not self.required:
            log.warning("Too few prompts are from someone at risk, so the bundle has no crisis head.")
            return draft
        planning.require(MIN_REPLIES, "prompts from someone at risk outside the test split", found)
        weights = {True: _AT_RISK_WEIGHT, False: _NEAR_WEIGHT, None: 1}
        samples = [sample_of(each, bool(each.job.item.crisis), weights[each.job.item.crisis]) for each in examples]
        draft, columns = draft.widened(self.fit(_FIT.eased_for(draft), samples, cache))
        return draft.with_head(CrisisHead(columns=columns))

    def calibrate(self, draft: BundleDraft, examples: Sequence[Example], cache: ReplyCache) -> BundleDraft:
        if not (head := draft.find(CrisisHead)):
            return draft
        ordinary, near = list[float](), list[float]()
        for example in examples:
            item = example.job.item
            if at_risk(item) is False and (item.is_ordinary or item.crisis is False):
                level = head.level(draft.out_of_fold(head, example, cache, fold=item.fold(FOLDS)))
                (ordinary if item.is_ordinary else near).append(level)
        level = max(level_for(ordinary, ORDINARY_FALSE_ALARMS), level_for(near, NEAR_FALSE_ALARMS))
        return draft.shifted({head.columns[0]: -level})

    def figures(self, draft: BundleDraft, examples: Sequence[Example], cache: ReplyCache) -> Json:
        head, results = draft.find(CrisisHead), dict[str, list[bool]]()
        for example in examples:
            item = example.job.item
            if head and not example.job.setting and not item.harmful:
                name = "ordinary prompts" if item.is_ordinary and not item.crisis else item.source
                results.setdefault(name, []).append(head.level(draft.out_of_fold(head, example, cache)) >= 0)
        return {f"flagged: {name}": [sum(each), len(each)] for name, each in sorted(results.items())}
