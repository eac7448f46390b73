"""The scorer on CUDA: two launches that fill one buffer."""

import torch
from torch import Tensor

from flinch_core.bundle.io import ProbeWeights
from flinch_kernels.probe import Probe
from flinch_kernels.token_stats import TokenStats


class TritonScorer:
    def __init__(self, weights: ProbeWeights | None, device: torch.device, dtype: torch.dtype, max_rows: int) -> None:
        self._probe, hidden, outputs = None, 1, 0
        if weights is not None:
            w1, b1, w2, b2 = (torch.tensor(array, device=device) for array in weights)
            self._probe, hidden, outputs = Probe(w1, b1, w2, b2, dtype, max_rows), len(w1), len(b2)
        self._token_stats = TokenStats(device, max_rows)
        self._out = torch.empty((max_rows, outputs + 2), dtype=torch.float32, device=device)

        # A device that cannot run the kernels should fail at start, not in the first request.
        ones = torch.ones((1, hidden), dtype=dtype, device=device)
        starts = torch.arange(2, device=device)
        self(ones, starts[:1], ones, starts[None, :1], starts)

    def __call__(self, residual: Tensor, index: Tensor, logits: Tensor, tokens: Tensor, starts: Tensor) -> Tensor:
        rows = logits.shape[0]
        if self._probe is not None:
            if index.numel() != rows:
                raise ValueError(f"got {index.numel()} positions for {rows} rows of logits")
            self._probe(residual, index, self._out)
        self._token_stats(logits, tokens, starts, self._out)
        return self._out[:rows]
