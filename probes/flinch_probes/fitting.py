"""Fits a head to replies. Each batch is read from the cache in its turn, so memory does not grow with the data."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from flinch_core.bundle import ProbeWeights
from flinch_core.contract import Json
from flinch_probes import network
from flinch_probes.cache import ReplyCache

FOLDS = 4
_BATCH = 32
_LEAST_STEPS = 120

# From outputs [replies, folds, rows, columns], entropies and a mask [replies, 1, rows], to logits [replies, folds, n].
Pool = Callable[[Tensor, Tensor, Tensor], Tensor]


class Lesson(NamedTuple):
    request: Json
    fold: int  # the one that does not learn from it
    target: int
    importance: float = 1
    # A second thing to predict, with its importance. It shapes the hidden units, and is no output of the probe.
    aside: bool = False
    aside_importance: float = 0


class Design(NamedTuple):
    pool: Pool
    span: int  # the rows that are read
    outputs: int
    units: int  # in each fold
    epochs: int = 3
    rate: float = 3e-4  # at a hidden size of 2,048
    decay: float = 1
    dropout: float = 0.2
    row_dropout: float = 0
    noise: float = 0  # on the standardised residual


class _Folds(nn.Module):
    """One MLP a fold, all trained in the same pass over the data."""

    def __init__(self, design: Design, sample: Tensor) -> None:
        super().__init__()
        spread = sample.std(0)
        # The floor keeps a feature that barely moves from having its rounding noise blown up.
        self.design, self.centre, self.scale = design, sample.mean(0), spread + 0.1 * spread.median() + 1e-6
        self.w1 = nn.Parameter(torch.randn(FOLDS * design.units, sample.shape[1]) * 0.22 / sample.shape[1] ** 0.5)
        self.b1 = nn.Parameter(torch.zeros(FOLDS * design.units))
        self.w2 = nn.Parameter(torch.randn(FOLDS, design.units, design.outputs + 1) * 0.4 / design.units**0.5)
        self.b2 = nn.Parameter(torch.zeros(FOLDS, design.outputs + 1))

    def forward(self, residuals: Tensor, entropies: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """The logits of the target, and of the aside."""
        design, x = self.design, (residuals - self.centre) / self.scale
        if design.noise:
            x += design.noise * torch.randn_like(x)
        units = functional.dropout(functional.linear(x, self.w1, self.b1).relu(), design.dropout)
        outputs = torch.einsum("rfu,fuc->rfc", units.unflatten(1, (FOLDS, -1)), self.w2) + self.b2
        mask = torch.arange(int(lengths.max())) < lengths[:, None]
        padded, entropy = outputs.new_zeros(*mask.shape, *outputs.shape[1:]), torch.zeros(mask.shape)
        padded[mask], entropy[mask] = outputs, entropies.clamp(min=0)
        kept = functional.pad(torch.rand(mask[:, 1:].shape) >= design.row_dropout, (1, 0), value=True)
        logits = design.pool(padded[..., :-1].transpose(1, 2), entropy[:, None], (mask & kept)[:, None])
        return logits, padded[..., -1:].sum(1) / lengths[:, None, None]

    @torch.no_grad()
    def probes(self) -> list[ProbeWeights]:
        w1, w2, b2 = self.w1 / self.scale, self.w2.data[..., :-1], self.b2.data[..., :-1]
        parts = w1.chunk(FOLDS), (self.b1 - w1 @ self.centre).chunk(FOLDS), w2, b2
        return [
            network.for_kernel(ProbeWeights(w.T.numpy(), b.numpy(), v.numpy(), c.numpy()), self.centre.numpy())
            for w, b, v, c in zip(*parts, strict=True)
        ]


def fit(design: Design, lessons: Sequence[Lesson], cache: ReplyCache) -> list[ProbeWeights]:
    """One probe a fold. Each can score the replies that it left out, which calibration needs."""
    torch.manual_seed(0)
    batches = [
        batch.tolist()
        for _ in range(max(design.epochs, -(-_LEAST_STEPS * _BATCH // len(lessons))))
        for batch in torch.randperm(len(lessons)).split(_BATCH)
    ]
    model = _Folds(design, _read([lessons[i] for batch in batches[:8] for i in batch], design.span, cache)[0])
    rate = design.rate * (2048 / model.w1.shape[1]) ** 0.5
    rest: Json = {"params": [model.b1, model.w2, model.b2], "lr": 10 * design.rate, "weight_decay": 0}
    optimiser = torch.optim.AdamW([{"params": [model.w1]}, rest], rate, weight_decay=design.decay, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, len(batches))
    for indices in batches:
        batch = [lessons[i] for i in indices]
        optimiser.zero_grad()
        logits, asides = model(*_read(batch, design.span, cache))
        fold, *labels = (torch.tensor(column)[:, None] for column in [*zip(*batch, strict=True)][1:])
        (_loss(logits, fold, *labels[:2]) + _loss(asides, fold, *labels[2:])).backward()
        optimiser.step()
        schedule.step()
    return model.probes()


def _read(lessons: Sequence[Lesson], span: int, cache: ReplyCache) -> tuple[Tensor, Tensor, Tensor]:
    replies = [cache[lesson.request] for lesson in lessons]
    residuals = torch.from_numpy(np.concatenate([reply.residuals[:span] for reply in replies])).float()
    entropies = torch.from_numpy(np.concatenate([reply.stats[:span, 1] for reply in replies]))
    return residuals, entropies, torch.tensor([min(len(reply.stats), span) for reply in replies])


def _loss(logits: Tensor, fold: Tensor, target: Tensor, importance: Tensor) -> Tensor:
    if logits.shape[2] == 1:
        logits = functional.pad(logits, (1, 0))
    errors = functional.cross_entropy(logits.transpose(1, 2), target.long().expand(-1, FOLDS), reduction="none")
    return (errors * importance * (fold != torch.arange(FOLDS))).mean(0).sum()
