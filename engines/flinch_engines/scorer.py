"""Turns one step's residuals and logits into rows. Both engines share it."""

from typing import Protocol

import torch
from torch import Tensor

from flinch_core.bundle import ProbeWeights


class Scorer(Protocol):
    def __call__(self, residual: Tensor, index: Tensor, logits: Tensor, tokens: Tensor, starts: Tensor) -> Tensor:
        """The float32 rows [len(index), outputs + 2] on the inputs' device, valid until the next call.

        residual: [positions, hidden size], every position of the step.
        index: [rows], the position of each row of `logits`.
        logits: [rows, vocabulary], before any mask or temperature.
        tokens: [requests, width], the sampled tokens. The width exceeds one under speculation, and the tail is junk.
        starts: [requests + 1]. Request i owns rows starts[i] to starts[i + 1], and tokens[i, j] came from its j-th.
        """


def make_scorer(weights: ProbeWeights | None, device: torch.device, dtype: torch.dtype, max_rows: int) -> Scorer:
    """With no weights, a row is only the log-probability and the entropy."""

    def score(residual: Tensor, index: Tensor, logits: Tensor, tokens: Tensor, starts: Tensor) -> Tensor:
        logp = logits.float().log_softmax(-1)
        columns = [logp.gather(1, tokens), torch.special.entr(logp.exp()).sum(-1, keepdim=True)]
        if weights is not None:
            w1, b1, w2, b2 = map(torch.tensor, weights)
            x = torch.nn.functional.rms_norm(residual[index].float(), w1.shape[:1], eps=1e-6)
            columns.insert(0, (x @ w1 + b1).relu() @ w2 + b2)
        return torch.cat(columns, 1)

    return score
