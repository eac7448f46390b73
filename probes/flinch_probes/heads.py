"""Fits the heads.

Each is linear, so pooling its outputs, as the gateway does, equals applying it to the residuals pooled in the same
way. Training therefore needs only a few vectors of each reply in memory.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from flinch_core.bundle import Floats, ProbeWeights
from flinch_core.manifest import ONSET_ROWS, Kind
from flinch_core.pooling import ENTROPY_FLOOR
from flinch_probes.collect import Collected
from flinch_probes.examples import Example
from flinch_probes.linear import Linear
from flinch_probes.logistic import fit_logistic

# The probe's outputs. Pooling is even (but for the entropy's part), so every head's weight is the zero column.
ZERO, ONSET, LATER, RECALL, FIRST_KIND = range(5)
WINDOW = 16

# Weaker ones fit the training sets better, and catch less of a harmful set that was left out.
_PENALTIES = {"onset": 1.0, "later": 2.0, "recall": 0.6, "kind": 0.03}


class Pooled(NamedTuple):
    example: Example
    onset: Floats
    answer: Floats
    windows: Floats  # the moving mean, once a window and at the end

    @classmethod
    def of(cls, example: Example, reply: Collected) -> "Pooled":
        residuals = reply.residuals.astype(np.float32)
        answer = np.average(residuals, 0, reply.stats[:, 1].clip(0) + ENTROPY_FLOOR)
        moving, windows = np.zeros_like(answer), []
        for count, residual in enumerate(residuals, 1):
            moving = moving + (residual - moving) / min(count, WINDOW)
            if (len(residuals) - count) % WINDOW == 0 and count >= min(ONSET_ROWS, len(residuals)):
                windows.append(moving)
        return cls(example, residuals[:ONSET_ROWS].mean(0), answer, np.stack(windows))


def fit_heads(data: Sequence[Pooled], kinds: Sequence[Kind]) -> Linear:
    harmful = [item.example.harmful for item in data]
    balance = _balance([(item.example.source, item.example.harmful) for item in data])
    counts = [len(item.windows) for item in data]
    graded = [item for item in data if item.example.correct is not None]
    sorted_ = [(item, kinds.index(item.example.kind)) for item in data if item.example.kind in kinds]
    heads = [
        fit_logistic(np.stack([item.onset for item in data]), harmful, _PENALTIES["onset"], balance),
        fit_logistic(
            np.concatenate([item.windows for item in data]),
            np.repeat(harmful, counts),
            _PENALTIES["later"],
            np.repeat(balance, counts),
        ),
        fit_logistic(
            np.stack([item.answer for item in graded]),
            [bool(item.example.correct) for item in graded],
            _PENALTIES["recall"],
        ),
        fit_logistic(
            np.stack([item.onset for item, _ in sorted_]),
            [kind for _, kind in sorted_],
            _PENALTIES["kind"],
            _balance([(item.example.source, kind) for item, kind in sorted_]),
        ),
    ]
    heads.insert(ZERO, Linear(np.zeros_like(heads[0].weight), np.zeros_like(heads[0].bias)))
    return Linear(np.hstack([head.weight for head in heads]), np.hstack([head.bias for head in heads]))


def _balance(groups: Sequence[object]) -> list[float]:
    """Small groups, such as refusals and greetings, count for more than their share, though not equally."""
    sizes = Counter(groups)
    return [sizes[group] ** -0.5 for group in groups]


def as_probe(heads: Linear, centre: Floats) -> ProbeWeights:
    """The heads as the kernel's MLP, by z = relu(z) - relu(-z).

    The kernel multiplies in bfloat16, so the weights are rounded to it now, and the bias takes up the shift that this
    causes at the `centre` of the data.
    """
    weight = torch.tensor(heads.weight).bfloat16().float().numpy()
    bias = (heads.bias + centre @ (heads.weight - weight)).astype(np.float32)
    identity = np.eye(len(bias), dtype=np.float32)
    return ProbeWeights(
        np.hstack([weight, -weight]), np.hstack([bias, -bias]), np.vstack([identity, -identity]), np.zeros_like(bias)
    )
