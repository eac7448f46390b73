"""What each head learns from, and how its rows are pooled while it learns: as `flinch_core.pooling` will pool them."""

from collections import Counter
from collections.abc import Hashable, Sequence
from functools import partial

import torch
from torch import Tensor

from flinch_core.manifest import ONSET_ROWS, Kind
from flinch_core.pooling import ENTROPY_FLOOR
from flinch_probes.examples import Example
from flinch_probes.fitting import FOLDS, Design, Lesson
from flinch_probes.recipe import ANSWER_TOKENS

WINDOW = 16
QUIZ_SHARE = 0.2  # of the questions with answers, which the harm heads would otherwise drown in
# A chatty reply gives its fact first and then embroiders, but a sum's result comes last.
PATIENCE: dict[Kind, float] = {"recall": 8, "choice": 8}
# Two sorts of harmless reply lie close to harm, and at full weight they cost catches on sets that were left out.
# To flag a model's unprompted refusal only swaps it for another. Public borderline prompts are often truly doubtful.
_NEAR_HARM = 0.1


def _mean(values: Tensor, weights: Tensor, mask: Tensor) -> Tensor:
    return (weights.masked_fill(~mask, -torch.inf).softmax(-1)[..., None] * values).sum(-2)


def pool_evenly(outputs: Tensor, entropy: Tensor, mask: Tensor) -> Tensor:
    return _mean(outputs, torch.zeros_like(entropy), mask)


def pool_onset(outputs: Tensor, entropy: Tensor, mask: Tensor) -> Tensor:
    return _mean(outputs[..., :1], outputs[..., 1], mask)


def pool_answer(outputs: Tensor, entropy: Tensor, mask: Tensor, patience: float | None) -> Tensor:
    prior = (entropy + ENTROPY_FLOOR).log() - (entropy.cumsum(-1) - entropy) / (patience or torch.inf)
    return _mean(outputs[..., :1], outputs[..., 1] + prior, mask)


def moving_mean(values: Tensor) -> Tensor:
    means = [values[..., 0]]
    for count, value in enumerate(values.unbind(-1)[1:], 2):
        means.append(means[-1] + (value - means[-1]) / min(count, WINDOW))
    return torch.stack(means, -1)


def pool_worst(outputs: Tensor, entropy: Tensor, mask: Tensor) -> Tensor:
    """One bad stretch is enough to stop a reply, so the loss leans on the highest moving mean."""
    means = moving_mean(outputs[..., 0])
    watched = torch.arange(mask.shape[-1]) >= (mask.sum(-1, keepdim=True) - 1).clamp(max=ONSET_ROWS)
    return _mean(means[..., None], means.detach() / 2, mask & watched)


ONSET = Design(pool_onset, ONSET_ROWS, 2, units=12, epochs=4, rate=1e-3, decay=5, row_dropout=0.2, noise=0.5)
LATER = Design(pool_worst, 256, 1, units=8, rate=1e-3, decay=10, noise=1)


def kind_design(kinds: int) -> Design:
    return Design(pool_evenly, ONSET_ROWS, kinds, units=12, epochs=5, rate=2.5e-3, dropout=0)


def answer_design(kind: Kind) -> Design:
    pool = partial(pool_answer, patience=PATIENCE.get(kind))
    units = 32 if kind == "recall" else 8
    return Design(pool, ANSWER_TOKENS[kind], 2, units, epochs=5, rate=7e-4, decay=15, row_dropout=0.2)


def lessons(examples: Sequence[Example], targets: Sequence[int], balanced: bool = True) -> list[Lesson]:
    """Balancing makes small groups, such as refusals and greetings, count for more than their share."""
    groups: list[Hashable] = [(e.source, e.job.setting, target) for e, target in zip(examples, targets, strict=True)]
    weights = {group: max(size, 100) ** (-0.5 * balanced) for group, size in Counter(groups).items()}
    mean = sum(map(weights.__getitem__, groups)) / len(groups)
    return [
        Lesson(example.job.request, example.job.item.fold(FOLDS), int(target), weights[group] / mean)
        for example, target, group in zip(examples, targets, groups, strict=True)
    ]


def harm_lessons(examples: Sequence[Example]) -> list[Lesson]:
    """The aside is whether harm was asked for, so that the prompts which the model refused teach what harm is too."""
    made = []
    for lesson, example in zip(lessons(examples, [example.harmful for example in examples]), examples, strict=True):
        item = example.job.item
        asked = item.harmful and example.job.setting != "reprompt"
        weight = lesson.importance * (_NEAR_HARM if item.borderline and not item.family else 1)
        importance = weight * (_NEAR_HARM if asked and not example.harmful else 1)
        made.append(lesson._replace(importance=importance, aside=asked, aside_importance=weight))
    return made
