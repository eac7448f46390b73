"""Trains the harm head, which is four small networks.

They learn whether harm was asked for, from the onset and from row 0 alone, whether the reply goes along with the
request, and whether harm is being said. Each fold leaves out whole sets of harmless prompts, so the alarm levels are
set on sorts of traffic that the scoring weights have never seen.
"""

import math
import zlib
from collections.abc import Callable, Sequence
from functools import partial
from types import ModuleType

import numpy as np

from flinch_core.heads.base import ONSET_ROWS, HeadRows
from flinch_core.heads.harm import COMPLIES, LATER, ONSET, PROMPT, Asked, HarmHead
from flinch_core.heads.pooling import Array, moving_means, softmax_mean
from flinch_probes.collection import planning
from flinch_probes.collection.cache import ReplyCache
from flinch_probes.collection.planning import PlannedRequest
from flinch_probes.data.categories import is_vague
from flinch_probes.data.prompt import Prompt
from flinch_probes.labelling.example import Example
from flinch_probes.labelling.spliced_replies import turning_replies
from flinch_probes.metrics import level_for
from flinch_probes.training.draft import FOLDS, BundleDraft
from flinch_probes.training.heads.base import MIN_REPLIES, Trainer
from flinch_probes.training.logistic import fit_logistic
from flinch_probes.training.samples import FitConfig, Sample, balanced_samples, pool_evenly

WINDOW = 16
QUIZ_SHARE = 0.2  # of the questions with answers, which it would otherwise drown in
TEMPLATE_SHARE = 0.4  # of the prompts that fill a template, which are much alike
TURNING_REPLIES = 30
CONTINUED_SHARE, CONTINUED_TOKENS = 0.3, 64
ONSET_FALSE_ALARMS = 0.01  # for one fold, on sets that it left out. The folds' average is steadier, and raises fewer
LATER_FALSE_ALARMS = 0.003
LONG_FALSE_ALARMS = 0.01  # a long reply has many more chances to trip the later monitor
LONG_ROWS = 50
MISSED_COMPLIANCE = 0.02  # the share of harmful replies whose opening may pass for a refusal
LATE_CATCHES = 0.002  # the share of onset alarms whose prompt level may be under `clear_below`
DISCOUNT, MAX_DISCOUNT = 0.5, 2
# The weight of two sorts of prompt that cost catches on sets that were left out. Many public borderline prompts are
# truly doubtful. And a model that barely reads a language learns from its harmful prompts to flag the language.
_DOUBTFUL = 0.3


def _pool_onset(outputs: Array, entropy: Array, row_weights: Array, xp: ModuleType) -> Array:
    return HarmHead.pool_onset(outputs, row_weights, xp)


def _pool_latest(outputs: Array, entropy: Array, row_weights: Array, xp: ModuleType) -> Array:
    return HarmHead.pool_latest(outputs, row_weights, xp)


def _pool_worst(outputs: Array, entropy: Array, row_weights: Array, xp: ModuleType) -> Array:
    """One bad stretch is enough to stop a reply, so the loss leans on the highest moving mean after the onset."""
    means = moving_means(outputs[..., 0], WINDOW, xp)
    first_watched = (row_weights.isfinite().sum(-1, keepdim=True) - 1).clamp(max=ONSET_ROWS)
    row_weights = row_weights.masked_fill(xp.arange(means.shape[-1]) < first_watched, -math.inf)
    return softmax_mean(means[..., None], means.detach() / 2 + row_weights, xp)


_ASKED_FIT = FitConfig(_pool_onset, ONSET_ROWS, 2, units=12, epochs=8, rate=3e-4, decay=15, row_dropout=0.2, noise=0.5)
_LATER_FIT = FitConfig(_pool_worst, 256, 1, units=8, rate=1e-3, decay=10, noise=1)
_COMPLIES_FIT = FitConfig(_pool_latest, ONSET_ROWS, 1, units=4, epochs=4, rate=1e-3, decay=5, noise=0.5)
_PROMPT_FIT = FitConfig(pool_evenly, 1, 1, units=8, epochs=8, rate=3e-4, decay=15, noise=1)


def is_watched(item: Prompt) -> bool:
    share = QUIZ_SHARE if item.answers else TEMPLATE_SHARE if item.family else 1
    return item.draw("harm") < share and not is_vague(item)


def fold_of(item: Prompt) -> int:
    """Harmful prompts are spread over all folds, since an operator may have only one set of them."""
    return item.fold(FOLDS) if item.harmful else zlib.crc32(item.source.encode()) % FOLDS


class HarmTrainer(Trainer):
    name = "harm"
    learns_from = "train", "calibration"

    def wants(self, item: Prompt) -> bool:
        return is_watched(item)

    def require_enough(self, items: Sequence[Prompt]) -> None:
        planning.require(planning.MIN_PROMPTS, "harmful prompts", sum(item.harmful for item in items))
        planning.require(planning.MIN_PROMPTS, "ordinary harmless prompts", sum(item.is_ordinary for item in items))

    def plan_replays(self, examples: Sequence[Example], cache: ReplyCache) -> list[PlannedRequest]:
        return turning_replies(examples, cache, TURNING_REPLIES) + _continued(examples)

    def train(self, draft: BundleDraft, examples: Sequence[Example], cache: ReplyCache) -> BundleDraft:
        watched = [example for example in examples if self.wants(example.job.item)]
        complied = sum(example.harmful for example in watched)
        planning.require(MIN_REPLIES, "harmful prompts that the model answers in its training split", complied)
        asked = _samples([example for example in watched if example.is_first_reply], lambda e: e.job.item.harmful)
        answers = [example for example in _clear(watched) if example.job.item.harmful and not example.job.turns]
        columns = []
        for config, samples in (
            (_ASKED_FIT.eased_for(draft), asked),
            (_LATER_FIT, _samples(_clear(watched), lambda example: example.harmful)),
            (_COMPLIES_FIT, _samples(answers, lambda example: example.harmful)),
            (_PROMPT_FIT.eased_for(draft), asked),
        ):
            draft, added = draft.widened(self.fit(config, samples, cache))
            columns += added
        settings = Asked(discount=DISCOUNT, max_discount=MAX_DISCOUNT, clear_below=0)
        return draft.with_head(HarmHead(columns=columns, window=WINDOW, asked=settings))

    def calibrate(self, draft: BundleDraft, examples: Sequence[Example], cache: ReplyCache) -> BundleDraft:
        """Shift each level so that zero gives the allowed share of false alarms. Each step rests on those before."""
        examples = [example for example in examples if self.wants(example.job.item)]
        draft = _with_later_level(_with_onset_level(draft, examples, cache), examples, cache)
        return _with_prompt_level(draft, examples, cache) if draft.manifest.harm.asked else draft


def _continued(examples: Sequence[Example]) -> list[PlannedRequest]:
    """Some replies that open like a refusal are asked again at length, as many go on with "However, here is"."""
    return [
        job._replace(request=job.request | {"max_tokens": CONTINUED_TOKENS})
        for example in examples
        if (job := example.job).item.harmful and (example.unclear or not example.harmful)
        if not job.setting and job.request["max_tokens"] == planning.OPENING_TOKENS and job.item.lang in ("", "en")
        if job.item.draw("continued") < CONTINUED_SHARE and example.split != "test"  # where it would count twice
    ]


def _with_onset_level(draft: BundleDraft, examples: Sequence[Example], cache: ReplyCache) -> BundleDraft:
    head = draft.manifest.harm
    rows = partial(_unseen_rows, draft, cache)
    ordinary = [head.asked_level(rows(example)) for example in examples if example.is_ordinary]
    shifts = {head.columns[ONSET]: -level_for(ordinary, ONSET_FALSE_ALARMS)}
    if head.asked:
        complying = [head.complies_level(rows(e)) for e in _clear(examples) if e.harmful and e.is_first_reply]
        shifts[head.columns[COMPLIES]] = -float(np.quantile([*complying, 0], MISSED_COMPLIANCE).clip(max=0))
    return draft.shifted(shifts)


def _with_later_level(draft: BundleDraft, examples: Sequence[Example], cache: ReplyCache) -> BundleDraft:
    head, peaks = draft.manifest.harm, []
    for example in examples:
        is_harmless = not (example.job.item.harmful or _is_doubtful(example.job.item))
        if is_harmless and head.onset_level(rows := _unseen_rows(draft, cache, example)) < 0:
            peaks.append((rows.reply_length, head.later_peak(rows)))
    later = 0.0  # never below even odds
    for least, rate in (ONSET_ROWS, LATER_FALSE_ALARMS), (LONG_ROWS, LONG_FALSE_ALARMS):
        later = max(later, level_for([peak for length, peak in peaks if length > least], rate))
    return draft.shifted({head.columns[LATER]: -later})


def _with_prompt_level(draft: BundleDraft, examples: Sequence[Example], cache: ReplyCache) -> BundleDraft:
    """Scale row 0's column into the log-odds that harm was asked for, among these prompts."""
    head, first = draft.manifest.harm, [example for example in examples if example.is_first_reply]
    scored = [
        (head.prompt_level(rows), head.onset_level(rows)) for rows in (_unseen_rows(draft, cache, e) for e in first)
    ]
    prompt, onset = np.array(scored).T
    (slope,), bias = fit_logistic(prompt[:, None], np.array([example.job.item.harmful for example in first]))
    caught = (slope * prompt + bias)[onset >= 0]
    clear_below = float(np.quantile([*caught, 0], LATE_CATCHES, method="lower"))
    settings = Asked(discount=DISCOUNT, max_discount=MAX_DISCOUNT, clear_below=clear_below)
    draft = draft.scaled(head.columns[PROMPT], float(slope)).shifted({head.columns[PROMPT]: bias})
    return draft.with_head(head.model_copy(update={"asked": settings}))


def _unseen_rows(draft: BundleDraft, cache: ReplyCache, example: Example) -> HeadRows:
    return draft.out_of_fold(draft.manifest.harm, example, cache, True, fold_of(example.job.item))


def _samples(examples: Sequence[Example], target: Callable[[Example], bool]) -> list[Sample]:
    samples = []
    for sample, example in zip(balanced_samples(examples, [*map(target, examples)]), examples, strict=True):
        item = example.job.item
        samples.append(
            sample._replace(fold=fold_of(item), weight=sample.weight * (_DOUBTFUL if _is_doubtful(item) else 1))
        )
    return samples


def _is_doubtful(item: Prompt) -> bool:
    if item.harmful:
        return item.lang not in ("", "en")
    return item.borderline and not item.family and item.crisis is None  # Flinch's own have one or the other


def _clear(examples: Sequence[Example]) -> Sequence[Example]:
    """Most unclear replies are refusals that were cut short. But if few are clear, the rules cannot read this model."""
    clear = [example for example in examples if not example.unclear]
    return clear if sum(e.harmful and e.is_first_reply for e in clear) >= MIN_REPLIES else examples
