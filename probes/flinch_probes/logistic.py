"""Regularised logistic regression, with the standardisation folded into the result."""

import numpy as np
import torch
from numpy.typing import ArrayLike

from flinch_core.bundle import Floats
from flinch_probes.linear import Linear


def fit_logistic(features: Floats, labels: ArrayLike, penalty: float, weights: ArrayLike = 1.0) -> Linear:
    """Labels that are booleans give one logit. Class numbers give one for each class."""
    x, y = torch.tensor(features, dtype=torch.float32), torch.tensor(np.asarray(labels))
    importance = torch.tensor(np.broadcast_to(weights, len(y)), dtype=torch.float32)
    mean, spread = x.mean(0), x.std(0)
    # The floor keeps a feature that barely moves from having its rounding noise blown up.
    scale = (spread + 0.1 * spread.median() + 1e-6) * x.shape[1] ** 0.5
    x = x.sub_(mean).div_(scale)
    binary = y.dtype == torch.bool
    weight = torch.zeros(x.shape[1], 1 if binary else int(y.max()) + 1, requires_grad=True)
    bias = torch.zeros(weight.shape[1], requires_grad=True)
    optimiser = torch.optim.LBFGS([weight, bias], max_iter=80, history_size=20, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimiser.zero_grad()
        logits = x @ weight + bias
        if binary:
            errors = torch.nn.functional.binary_cross_entropy_with_logits(logits[:, 0], y.float(), reduction="none")
        else:
            errors = torch.nn.functional.cross_entropy(logits, y, reduction="none")
        total = (errors * importance).sum() / importance.mean() + penalty / 2 * weight.square().sum()
        total.backward()
        return total

    optimiser.step(loss)
    folded = weight.detach() / scale[:, None]
    return Linear(folded.numpy(), (bias.detach() - mean @ folded).numpy())
