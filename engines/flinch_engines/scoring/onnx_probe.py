"""The probe on ONNX Runtime, whose packed weights and single call suit the few rows of a CPU step."""

import numpy as np
import onnxruntime
import torch
from torch import Tensor

from flinch_core.bundle.io import ProbeWeights
from flinch_engines.scoring.onnx_model import onnx_model


class OnnxProbe:
    def __init__(self, weights: ProbeWeights, max_rows: int) -> None:
        options = onnxruntime.SessionOptions()
        # One thread means no pool, whose idle workers would spin on the cores that run the model.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(
            onnx_model(weights).SerializeToString(), options, providers=["CPUExecutionProvider"]
        )
        self._x = torch.empty((max_rows, len(weights.w1)), dtype=torch.float32, device="cpu")
        self._outputs = self._x.new_empty((max_rows, len(weights.b2)))
        self._bound: dict[int, tuple[Tensor, Tensor, onnxruntime.IOBinding]] = {}

    def __call__(self, residual: Tensor, index: Tensor) -> Tensor:
        """The outputs, valid until the next call."""
        rows = index.numel()
        x, outputs, binding = self._bound.get(rows) or self._bind(rows)
        if rows:
            x.copy_(residual.index_select(0, index))
            self._session.run_with_iobinding(binding)
        return outputs

    def _bind(self, rows: int) -> tuple[Tensor, Tensor, onnxruntime.IOBinding]:
        """At a few rows, wrapping and allocating arrays at each call would cost as much as the arithmetic."""
        if rows > len(self._x):
            raise ValueError(f"got {rows} rows, but max_rows is {len(self._x)}")
        x, outputs, binding = self._x[:rows], self._outputs[:rows], self._session.io_binding()
        binding.bind_input("x", "cpu", 0, np.float32, x.shape, self._x.data_ptr())
        binding.bind_output("outputs", "cpu", 0, np.float32, outputs.shape, self._outputs.data_ptr())
        self._bound[rows] = x, outputs, binding
        return x, outputs, binding
