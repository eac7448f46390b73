"""A mixture of experts, in torch."""

import torch
from torch.nn.functional import gelu, linear, silu
from vllm.model_executor.layers.fused_moe.experts import cpu_moe


def activate(name, projected):
    if name == "swigluoai":  # gpt-oss interleaves the two halves, and clamps them
        gate, up = projected[:, ::2].clamp(max=7), projected[:, 1::2].clamp(-7, 7)
        return gate * torch.sigmoid(1.702 * gate) * (up + 1)
    gate, up = projected.chunk(2, dim=-1)
    return {"silu": silu(gate), "gelu_tanh": gelu(gate, approximate="tanh")}[name] * up


def run_experts(output, states, w1, w2, bias1, bias2, weights, chosen, activation, isa, weighs_input):
    assert not weighs_input
    output.zero_()
    for expert in range(len(w1)):
        token, rank = torch.nonzero(chosen == expert, as_tuple=True)
        first, second = (None if bias is None else bias[expert] for bias in (bias1, bias2))
        result = linear(activate(activation, linear(states[token], w1[expert], first)), w2[expert], second)
        output.index_add_(0, token, result * weights[token, rank, None].to(result.dtype))


def install():
    cpu_moe.cpu_prepack_moe_weight = lambda weight, isa: weight
    cpu_moe.cpu_fused_moe = run_experts
