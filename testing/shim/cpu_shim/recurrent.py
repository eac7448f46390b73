"""The recurrent layers of hybrid models, in torch, one token at a time. They keep no states for a prefix cache."""

from itertools import pairwise

import torch
from torch.nn.functional import normalize, softplus
from vllm import _cpu_ops
from vllm.forward_context import get_forward_context
from vllm.model_executor.layers.mamba.ops.cpu import causal_conv1d, gdn_attention


def convolve_step(x, states, weight, bias, activation, slots, starts, padding):
    state = states[slots := slots.flatten()]
    result = causal_conv1d.causal_conv1d_update_torch(x.reshape(*state.shape[:2], -1), state, weight, bias, activation)
    states[slots] = state
    return result.reshape(x.shape)


def sequences(starts):
    """Each token, with the index of its sequence."""
    return [(index, token) for index, span in enumerate(pairwise(starts.tolist())) for token in range(*span)]


def delta_gates(A_log, a, b, dt_bias):
    return -A_log.exp() * softplus(a + dt_bias), b.sigmoid()


def delta_rule(query, key, value, g, beta, initial_state, cu_seqlens, initial_state_indices, **options):
    """Gated DeltaNet. The states are [slots, heads, key, value]."""
    repeats = value.shape[2] // key.shape[2]
    query, key = (normalize(each[0], dim=-1, eps=1e-3).repeat_interleave(repeats, 1) for each in (query, key))
    output = torch.empty_like(value)
    for index, token in sequences(cu_seqlens):
        state = initial_state[int(initial_state_indices[index])]
        state *= g[token, :, None, None].exp()
        error = value[0, token] - torch.einsum("hkv,hk->hv", state, key[token])
        state += torch.einsum("hk,hv->hkv", key[token], error * beta[token, :, None])
        output[0, token] = torch.einsum("hkv,hk->hv", state, query[token]) * query.shape[-1] ** -0.5
    return output, None


def delta_step(A_log, dt_bias, q, k, v, a, b, initial_state_source, initial_state_indices, cu_seqlens, **options):
    gates = delta_gates(A_log, a, b, dt_bias)
    return delta_rule(q, k, v, *gates, initial_state_source, cu_seqlens, initial_state_indices)[0].transpose(0, 1)


def delta_layer(
    mixed_qkv: torch.Tensor,
    b: torch.Tensor,
    a: torch.Tensor,
    core_attn_out: torch.Tensor,
    layer_name: gdn_attention.LayerNameType,
) -> None:
    """vLLM's own, but that it takes float32. torch makes an operator from the annotations."""
    context = get_forward_context()
    layer = context.no_compile_layers[gdn_attention._resolve_layer_name(layer_name)]
    if context.attn_metadata:
        metadata = context.attn_metadata[layer.prefix]
        gdn_attention._cpu_gdn_attention_nonspec(layer, metadata, mixed_qkv, b, a, core_attn_out)


def advance(state, x, dt, A, B, C, D):
    """Mamba-2, on one state [heads, width, size]. `dt` and `D` are [heads, 1 or width]."""
    B, C = (each.repeat_interleave(len(x) // len(each), 0)[:, None] for each in (B, C))
    state.copy_(state * (dt[..., None] * A).exp() + (dt * x)[..., None] * B)
    return (state * C).sum(-1) + D * x


def scan(output, states, x, dt, A, B, C, D, z, starts, chunk_states, chunk_starts):
    assert z is None and chunk_states is None
    for index, at in sequences(starts):
        output[at] = advance(states[index], x[at], dt[at, :, None], A[:, None, None], B[at], C[at], D[:, None])


def scan_step(states, x, dt, A, B, C, D, z, dt_bias, is_soft, slots, targets, padding, output, *speculation):
    assert z is None and is_soft
    for at, slot in enumerate(slots.flatten().tolist()):
        output[at] = advance(states[slot], x[at], softplus(dt[at] + dt_bias), A, B[at], C[at], D)


def install():
    torch.cpu._is_avx512_bf16_supported = lambda: False  # or vLLM packs the convolution's weights for a kernel
    causal_conv1d.causal_conv1d_update_cpu_vec = convolve_step
    gdn_attention.cpu_gdn_attention_core = delta_layer
    _cpu_ops.fused_gdn_gating_cpu = delta_gates
    _cpu_ops.chunk_gated_delta_rule_cpu = delta_rule
    _cpu_ops.fused_sigmoid_gating_delta_rule_update_cpu = delta_step
    _cpu_ops.mamba_chunk_scan_fwd_cpu = scan
    _cpu_ops.selective_state_update_cpu = scan_step
