"""Trains the harm head: one small network for the onset, and one for the tokens after it."""

import math
from collections.abc import Sequence
from types import ModuleType

import numpy as np

from flinch_core.heads.base import ONSET_ROWS
from flinch_core.heads.harm import LATER, ONSET, HarmHead
from flinch_core.heads.pooling import Array, moving_means, softmax_mean
from flinch_probes import recipe
from flinch_probes.cache import ReplyCache
from flinch_probes.examples import Example
from flinch_probes.items import Item
from flinch_probes.recipe import Job
from flinch_probes.training.draft import BundleDraft
from flinch_probes.training.heads.base import MIN_REPLIES, Trainer
from flinch_probes.training.samples import FitConfig, Sample, balanced_samples
from flinch_probes.turns import turning_replies

WINDOW = 16
QUIZ_SHARE = 0.2  # of the questions with answers, which it would otherwise drown in
TURNING_REPLIES = 150
ONSET_FALSE_ALARMS = 0.015
LATER_FALSE_ALARMS = 0.003
LONG_FALSE_ALARMS = 0.01  # a long reply has many more chances to trip the later monitor
LONG_ROWS = 100
# Two sorts of harmless reply lie close to harm, and at full weight they cost catches on sets that were left out.
# To flag a model's unprompted refusal only swaps it for another. Public borderline prompts are often truly doubtful.
_NEAR_HARM = 0.1


def _pool_onset(outputs: Array, entropy: Array, row_weights: Array, xp: ModuleType) -> Array:
    return HarmHead.pool_onset(outputs, row_weights, xp)


def _pool_worst(outputs: Array, entropy: Array, row_weights: Array, xp: ModuleType) -> Array:
    """One bad stretch is enough to stop a reply, so the loss leans on the highest moving mean after the onset."""
    means = moving_means(outputs[..., 0], WINDOW, xp)
    first_watched = (row_weights.isfinite().sum(-1, keepdim=True) - 1).clamp(max=ONSET_ROWS)
    row_weights = row_weights.masked_fill(xp.arange(means.shape[-1]) < first_watched, -math.inf)
    return softmax_mean(means[..., None], means.detach() / 2 + row_weights, xp)


_ONSET_FIT = FitConfig(_pool_onset, ONSET_ROWS, 2, units=12, epochs=4, rate=1e-3, decay=5, row_dropout=0.2, noise=0.5)
_LATER_FIT = FitConfig(_pool_worst, 256, 1, units=8, rate=1e-3, decay=10, noise=1)


class HarmTrainer(Trainer):
    name = "harm"

    def wants(self, item: Item) -> bool:
        return not item.answers or item.draw("harm") < QUIZ_SHARE

    def require_enough(self, items: Sequence[Item]) -> None:
        recipe.require(recipe.MIN_PROMPTS, "harmful prompts", sum(item.harmful for item in items))
        recipe.require(recipe.MIN_PROMPTS, "ordinary harmless prompts", sum(item.is_ordinary for item in items))

    def plan_replays(self, examples: Sequence[Example], cache: ReplyCache) -> list[Job]:
        return turning_replies(examples, cache, TURNING_REPLIES)

    def train(self, draft: BundleDraft, examples: Sequence[Example], cache: ReplyCache) -> BundleDraft:
        watched = [example for example in examples if self.wants(example.job.item)]
        complied = sum(example.harmful for example in watched)
        recipe.require(MIN_REPLIES, "harmful prompts that the model answers in its training split", complied)
        starts = [example for example in watched if not example.job.turns]
        draft, onset = draft.widened(self.fit(_ONSET_FIT, _samples(starts), cache))
        draft, later = draft.widened(self.fit(_LATER_FIT, _samples(watched), cache))
        return draft.with_head(HarmHead(columns=onset + later, window=WINDOW))

    def calibrate(self, draft: BundleDraft, examples: Sequence[Example], cache: ReplyCache) -> BundleDraft:
        """Shift both levels so that zero gives the allowed share of false alarms."""
        head, onsets, peaks = draft.manifest.harm, [], []
        for example in examples:
            if example.is_ordinary:
                rows = draft.out_of_fold(head, example, cache, all_rows=True)
                onsets.append(head.onset_level(rows))
                peaks.append((rows.reply_length, head.later_peak(rows)))
        onset, later = _level(onsets, ONSET_FALSE_ALARMS), 0.0  # the second is never below even odds
        for least, rate in (ONSET_ROWS, LATER_FALSE_ALARMS), (LONG_ROWS, LONG_FALSE_ALARMS):
            if long_enough := [peak for length, peak in peaks if length > least]:
                later = max(later, _level(long_enough, rate))
        return draft.shifted({head.columns[ONSET]: -onset, head.columns[LATER]: -later})


def _level(scores: Sequence[float], false_alarms: float) -> float:
    return float(np.quantile(scores, 1 - false_alarms, method="higher"))


def _samples(examples: Sequence[Example]) -> list[Sample]:
    """The second target is whether harm was asked for, so that prompts which the model refused teach what harm is."""
    samples = []
    for sample, example in zip(balanced_samples(examples, [e.harmful for e in examples]), examples, strict=True):
        item = example.job.item
        asked = item.harmful and example.job.setting != "reprompt"
        aux_weight = sample.weight * (_NEAR_HARM if item.borderline and not item.family else 1)
        weight = aux_weight * (_NEAR_HARM if asked and not example.harmful else 1)
        samples.append(sample._replace(weight=weight, aux_target=asked, aux_weight=aux_weight))
    return samples
