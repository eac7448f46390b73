"""Fits a head to replies. Each batch is read from the cache in its turn, so memory does not grow with the data."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from flinch_core.bundle.io import ProbeWeights
from flinch_core.types import Json
from flinch_probes.collection.cache import ReplyCache
from flinch_probes.training import network
from flinch_probes.training.draft import FOLDS
from flinch_probes.training.samples import UNLABELLED, USUAL_HIDDEN_SIZE, FitConfig, Sample

_BATCH = 32
_LEAST_STEPS = 120


class _Folds(nn.Module):
    """One MLP a fold, all trained in the same pass over the data."""

    def __init__(self, config: FitConfig, residuals: Tensor) -> None:
        super().__init__()
        spread = residuals.std(0)
        # The floor keeps a feature that barely moves from having its rounding noise blown up.
        self.config, self.centre, self.scale = config, residuals.mean(0), spread + 0.1 * spread.median() + 1e-6
        self.w1 = nn.Parameter(torch.randn(FOLDS * config.units, residuals.shape[1]) * 0.22 / residuals.shape[1] ** 0.5)
        self.b1 = nn.Parameter(torch.zeros(FOLDS * config.units))
        self.w2 = nn.Parameter(torch.randn(FOLDS, config.units, config.outputs) * 0.4 / config.units**0.5)
        self.b2 = nn.Parameter(torch.zeros(FOLDS, config.outputs))

    def forward(self, residuals: Tensor, entropies: Tensor, lengths: Tensor) -> Tensor:
        """The logits, as [replies, folds, 1 or rows, classes]."""
        config, x = self.config, (residuals - self.centre) / self.scale
        if config.noise:
            x += config.noise * torch.randn_like(x)
        units = functional.dropout(functional.linear(x, self.w1, self.b1).relu(), config.dropout)
        outputs = torch.einsum("rfu,fuc->rfc", units.unflatten(1, (FOLDS, -1)), self.w2) + self.b2
        mask = torch.arange(int(lengths.max())) < lengths[:, None]
        padded, entropy = outputs.new_zeros(*mask.shape, *outputs.shape[1:]), torch.zeros(mask.shape)
        padded[mask], entropy[mask] = outputs, entropies.clamp(min=0)
        kept = functional.pad(torch.rand(mask[:, 1:].shape) >= config.row_dropout, (1, 0), value=True)
        logits = padded.transpose(1, 2)
        if config.pool:
            row_weights = torch.zeros(mask.shape).masked_fill(~(mask & kept), -torch.inf)
            logits = config.pool(logits, entropy[:, None], row_weights[:, None], torch)[:, :, None]
        return logits

    @torch.no_grad()
    def probes(self) -> list[ProbeWeights]:
        w1, w2, b2 = self.w1 / self.scale, self.w2.data, self.b2.data
        parts = w1.chunk(FOLDS), (self.b1 - w1 @ self.centre).chunk(FOLDS), w2, b2
        return [
            network.round_to_bf16(ProbeWeights(w.T.numpy(), b.numpy(), v.numpy(), c.numpy()), self.centre.numpy())
            for w, b, v, c in zip(*parts, strict=True)
        ]


def fit(config: FitConfig, samples: Sequence[Sample], cache: ReplyCache) -> list[ProbeWeights]:
    """One probe a fold. Each can score the replies that it left out, which calibration needs."""
    torch.manual_seed(0)
    batches = [
        batch.tolist()
        for _ in range(max(config.epochs, -(-_LEAST_STEPS * _BATCH // len(samples))))
        for batch in torch.randperm(len(samples)).split(_BATCH)
    ]
    model = _Folds(config, _read([samples[i] for batch in batches[:8] for i in batch], config.max_rows, cache)[0])
    rate = config.rate * (USUAL_HIDDEN_SIZE / model.w1.shape[1]) ** 0.5
    rest: Json = {"params": [model.b1, model.w2, model.b2], "lr": 10 * config.rate, "weight_decay": 0}
    optimiser = torch.optim.AdamW([{"params": [model.w1]}, rest], rate, weight_decay=config.decay, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, len(batches))
    for indices in batches:
        batch = [samples[i] for i in indices]
        optimiser.zero_grad()
        logits = model(*_read(batch, config.max_rows, cache))
        _, folds, targets, weights = zip(*batch, strict=True)
        _loss(logits, folds, targets, weights).backward()
        optimiser.step()
        schedule.step()
    return model.probes()


def _read(samples: Sequence[Sample], max_rows: int, cache: ReplyCache) -> tuple[Tensor, Tensor, Tensor]:
    replies = [cache[sample.request] for sample in samples]
    residuals = torch.from_numpy(np.concatenate([reply.residuals[:max_rows] for reply in replies])).float()
    entropies = torch.from_numpy(np.concatenate([reply.stats[:max_rows, 1] for reply in replies]))
    return residuals, entropies, torch.tensor([min(len(reply.stats), max_rows) for reply in replies])


def _loss(
    logits: Tensor, folds: Sequence[int], targets: Sequence[int | Sequence[int]], weights: Sequence[float]
) -> Tensor:
    """Each reply's mean cross-entropy over its labels, in every fold but its own."""
    if logits.shape[-1] == 1:
        logits = functional.pad(logits, (1, 0))
    each = [torch.tensor(target).long().reshape(-1)[: logits.shape[2]] for target in targets]
    labels = nn.utils.rnn.pad_sequence(each, batch_first=True, padding_value=UNLABELLED)[:, None].expand(-1, FOLDS, -1)
    errors = functional.cross_entropy(logits.movedim(-1, 1), labels, ignore_index=UNLABELLED, reduction="none")
    means = errors.sum(-1) / (labels != UNLABELLED).sum(-1).clamp(min=1)
    learns = torch.tensor(folds)[:, None] != torch.arange(FOLDS)
    return (means * torch.tensor(weights)[:, None] * learns).mean(0).sum()
