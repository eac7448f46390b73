"""The probe as an ONNX graph."""

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper

from flinch_core.bundle.io import ProbeWeights
from flinch_kernels.reference import EPSILON


def onnx_model(weights: ProbeWeights) -> ModelProto:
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
