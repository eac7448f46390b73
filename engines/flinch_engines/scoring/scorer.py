"""Turns one step's residuals and logits into rows. Both engines share it."""

import os
from functools import partial
from importlib.util import find_spec
from typing import Protocol

import torch
from torch import Tensor

from flinch_core.bundle.io import ProbeWeights
from flinch_core.errors import FlinchError
from flinch_engines.scoring.torch_scorer import TorchScorer
from flinch_kernels import reference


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
    # Each back end is imported once chosen: a laptop has no Triton, and a GPU engine needs no ONNX Runtime.
    if _uses_triton(device):
        from flinch_engines.scoring.triton_scorer import TritonScorer

        return TritonScorer(weights, device, dtype, max_rows)
    if weights is None:
        return TorchScorer(None)
    if device.type == "cpu":
        from flinch_engines.scoring.onnx_probe import OnnxProbe

        return TorchScorer(OnnxProbe(weights, max_rows))
    w1, b1, w2, b2 = (torch.tensor(array, device=device) for array in weights)
    return TorchScorer(partial(reference.probe, w1=w1, b1=b1, w2=w2, b2=b2))


def _uses_triton(device: torch.device) -> bool:
    choice = os.environ.get("FLINCH_SCORER")
    if not choice:
        nvidia = device.type == "cuda" and torch.version.hip is None
        return nvidia and torch.cuda.get_device_capability(device) >= (8, 0) and find_spec("triton") is not None
    if choice != "triton":
        raise FlinchError(f"FLINCH_SCORER is {choice!r}. Set it to 'triton', or unset it to let the device decide.")
    if device.type == "cuda" and torch.version.hip:
        raise FlinchError("FLINCH_SCORER is 'triton', but the kernels are not written for ROCm. Unset the variable.")
    if find_spec("triton") is None:
        raise FlinchError("FLINCH_SCORER is 'triton', but Triton is not installed. Install it, or unset the variable.")

    from flinch_kernels.launch import INTERPRETED

    if device.type != "cuda" and not INTERPRETED:
        raise FlinchError(f"FLINCH_SCORER=triton on {device.type} needs TRITON_INTERPRET=1 set before Python starts.")
    return True
