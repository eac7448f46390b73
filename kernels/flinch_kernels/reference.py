"""The kernels' maths in plain torch, for any device. This module must import where there is no Triton."""

import torch
from torch import Tensor

EPSILON = 1e-6


def probe(residual: Tensor, index: Tensor, w1: Tensor, b1: Tensor, w2: Tensor, b2: Tensor) -> Tensor:
    """relu(x / sqrt(mean(x^2) + EPSILON) @ w1 + b1) @ w2 + b2 for x = residual[index], in the weights' precision."""
    x = torch.nn.functional.rms_norm(residual.index_select(0, index).to(w1.dtype), w1.shape[:1], eps=EPSILON)
    return torch.addmm(b2, torch.addmm(b1, x, w1).relu(), w2)


def token_stats(logits: Tensor, tokens: Tensor, starts: Tensor) -> Tensor:
    """[rows, 2]: the sampled token's log-probability and the entropy, in float32 or the logits' wider precision."""
    logp = logits.log_softmax(-1, dtype=torch.promote_types(logits.dtype, torch.float32))
    sampled = pick(logp, row_tokens(tokens, starts, len(logits)))
    return torch.stack([sampled, torch.special.entr(logp.exp()).sum(-1)], 1)


def row_tokens(tokens: Tensor, starts: Tensor, rows: int) -> Tensor:
    """The token sampled from each row, or -1 where there is none. Row starts[i] + j gave tokens[i, j]."""
    requests, width = tokens.shape
    row = torch.arange(rows, device=tokens.device)
    if not tokens.numel():
        return torch.full_like(row, -1)
    request = (starts[1:requests] <= row[:, None]).sum(1)
    column = row - starts[request]
    owned = (column >= 0) & (column < width) & (row < starts[request + 1])
    return torch.where(owned, tokens[request, column.clamp(0, width - 1)].long(), -1)


def pick(values: Tensor, columns: Tensor) -> Tensor:
    """values[r, columns[r]] for each row r, or NaN where there is no such column."""
    inside = columns.clamp(0, values.shape[1] - 1)
    return torch.where(inside == columns, values.gather(1, inside[:, None])[:, 0], torch.nan)
