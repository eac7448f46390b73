"""The tap's work in each step of a worker. It imports no vLLM, so it can be tested and timed wherever torch runs."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from flinch_engines.scoring.scorer import Scorer
from flinch_engines.vllm_plugin.sampling_mask_transport import UNTAPPED, StepRows

OFF, ROWS, RESIDUALS = 0, 1, 2

Ints = NDArray[np.integer]


class Pending(NamedTuple):
    """A step's rows on their way to the host. It owns its memory, since later steps run before this one is read."""

    rows: Tensor
    residuals: Tensor | None
    modes: Ints
    starts: Ints

    def collect(self) -> StepRows:
        """Call once the device has finished the step."""
        rows, starts = self.rows.numpy(), self.starts
        with_residuals = {}
        if self.residuals is not None:
            joined = np.concatenate([rows, self.residuals.float().numpy()], axis=1)
            for request in np.flatnonzero(self.modes == RESIDUALS).tolist():
                with_residuals[request] = joined[starts[request] : starts[request + 1]].tobytes(), joined.shape[1]
        first = np.where(self.modes, starts[:-1], UNTAPPED).tolist()
        return StepRows(rows.tobytes(), rows.shape[1], first, with_residuals)


class Tap:
    """Its only state is a mode for each of the runner's request slots, so a request that ends leaves nothing behind."""

    def __init__(self, scorer: Scorer, slots: int, allow_residuals: bool) -> None:
        self._scorer = scorer
        self._modes = np.zeros(slots, np.int8)
        self._allow_residuals = allow_residuals

    def assign(self, slot: int, mode: object) -> None:
        """A request takes a slot. Routes that carry no signal pass `mode` on unchecked, so it may be anything."""
        wants_residuals = mode == "residuals" and self._allow_residuals
        self._modes[slot] = RESIDUALS if wants_residuals else ROWS if mode == "rows" else OFF

    def modes(self, slots: Ints) -> Ints | None:
        """The mode of each request in a batch, or None if no request is tapped."""
        modes = self._modes[slots]
        return modes if np.count_nonzero(modes) else None

    def measure(
        self,
        modes: Ints,
        residual: Tensor,
        index: Tensor,
        logits: Tensor,
        tokens: Tensor,
        starts: Tensor,
        host_starts: Ints,
    ) -> Pending:
        """Queue the scorer and the copy, and never wait for the device. The tensors are those that `Scorer` takes."""
        rows = _to_host(self._scorer(residual, index, logits, tokens, starts))
        wanted = self._allow_residuals and RESIDUALS in modes
        return Pending(rows, _to_host(residual[index]) if wanted else None, modes, host_starts.copy())

    def warm_up(self, residual: Tensor, logits: Tensor, widths: set[int]) -> None:
        """Compile the kernels for these shapes and dtypes. vLLM's own warm-up requests are not tapped."""
        device = residual.device
        for width in widths:
            host_starts = np.array([0, width], np.int32)
            index = torch.zeros(width, dtype=torch.int64, device=device)
            starts = torch.tensor(host_starts, device=device)
            self.measure(np.array([ROWS]), residual, index, logits[:width], index[None], starts, host_starts)


def _to_host(tensor: Tensor) -> Tensor:
    # From CUDA this lands in torch's cache of pinned blocks, which hands a block out again only when it is free.
    return tensor.to("cpu", non_blocking=True, copy=True)
