"""The scorer wherever the Triton kernels do not run."""

from collections.abc import Callable

import torch
from torch import Tensor

from flinch_kernels import reference

# Keeps the temporaries in a CPU's cache, and their size apart from the number of rows.
BLOCK_LOGITS = 1 << 18
# A logit this far below the peak adds nothing in float32, but -inf would give NaN and denormals would be slow.
WIDEST_GAP = 60.0


class TorchScorer:
    def __init__(self, probe: Callable[[Tensor, Tensor], Tensor] | None) -> None:
        self._probe = probe

    @torch.inference_mode()
    def __call__(self, residual: Tensor, index: Tensor, logits: Tensor, tokens: Tensor, starts: Tensor) -> Tensor:
        stats = token_stats(logits, tokens, starts)
        return stats if self._probe is None else torch.cat([self._probe(residual, index), stats], 1)


def token_stats(logits: Tensor, tokens: Tensor, starts: Tensor) -> Tensor:
    """`reference.token_stats` without a second logarithm or a full-size temporary."""
    rows, vocabulary = logits.shape
    # The general mapping takes as long as a whole row, and a step without speculation does not need it.
    one_each = starts.is_cpu and tokens.shape == (rows, 1) and starts.tolist() == list(range(rows + 1))
    sampled = reference.pick(logits, tokens[:, 0].long() if one_each else reference.row_tokens(tokens, starts, rows))
    sums = logits.new_empty((3, rows), dtype=torch.float32)
    step = max(1, BLOCK_LOGITS // vocabulary)
    for start in range(0, rows, step):
        peak, mass, moment = sums[:, start : start + step]
        gap = logits[start : start + step].to(torch.float32, copy=True)
        torch.amax(gap, 1, out=peak)
        weight = gap.sub_(peak[:, None]).clamp_(min=-WIDEST_GAP).exp()
        torch.sum(weight, 1, out=mass)
        torch.sum(weight.mul_(gap), 1, out=moment)
    peak, mass, moment = sums
    log_mass = mass.log()
    return torch.stack([sampled - peak - log_mass, log_mass - moment / mass], 1)
