"""The probe on ONNX Runtime, whose packed weights and single call suit the few rows of a CPU step."""

import numpy as np
import onnxruntime
import torch
from onnx import ModelProto, TensorProto, helper, numpy_helper
from torch import Tensor

from flinch_core.bundle import ProbeWeights
from flinch_kernels.reference import EPSILON


class OnnxProbe:
    def __init__(self, weights: ProbeWeights, max_rows: int) -> None:
        options = onnxruntime.SessionOptions()
        # One thread means no pool, whose idle workers would spin on the cores that run the model.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(
            _model(weights).SerializeToString(), options, providers=["CPUExecutionProvider"]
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


def _model(weights: ProbeWeights) -> ModelProto:
    hidden, outputs = len(weights.w1), len(weights.b2)
    # With sqrt(hidden) folded into w1, the norm needs a sum and no mean.
    floats = weights._replace(w1=weights.w1 * hidden**0.5)._asdict() | {"epsilon": EPSILON * hidden}
    constants = [numpy_helper.from_array(np.asarray(value, np.float32), name) for name, value in floats.items()]
    nodes = [
        helper.make_node("ReduceSumSquare", ["x"], ["squares"], axes=[1]),
        helper.make_node("Add", ["squares", "epsilon"], ["padded"]),
        helper.make_node("Sqrt", ["padded"], ["root"]),
        # Unlike the root itself, this is NaN once the sum overflows, so the biases alone cannot pass for a score.
        helper.make_node("Div", ["root", "padded"], ["scale"]),
        helper.make_node("MatMul", ["x", "w1"], ["product"]),
        helper.make_node("Mul", ["product", "scale"], ["scaled"]),
        helper.make_node("Add", ["scaled", "b1"], ["linear"]),
        helper.make_node("Relu", ["linear"], ["units"]),
        helper.make_node("Gemm", ["units", "w2", "b2"], ["outputs"]),
    ]
    graph = helper.make_graph(
        nodes,
        "probe",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["rows", hidden])],
        [helper.make_tensor_value_info("outputs", TensorProto.FLOAT, ["rows", outputs])],
        constants,
    )
    # Stated, since onnx defaults to its newest versions and the installed runtime may be older.
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
