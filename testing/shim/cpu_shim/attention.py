"""Causal attention over the paged cache, in torch. It has no soft cap or ALiBi."""

import torch
from torch.nn.functional import pad, scaled_dot_product_attention
from vllm.v1.attention.backends import cpu_attn
from vllm.v1.attention.backends.mla import cpu_mla

cpu_attn.ops.cpu_attn_get_scheduler_metadata = lambda **arguments: None


class Attention(cpu_attn.CPUAttentionBackendImpl):
    """The cache is [blocks, heads, block size, key and value]."""

    def do_kv_cache_update(self, layer, key, value, kv_cache, slot_mapping):
        if kv_cache.numel():
            real = torch.nonzero(slot_mapping >= 0).flatten()
            slots, block_size = slot_mapping[real], kv_cache.shape[2]
            kv_cache[slots // block_size, :, slots % block_size] = torch.cat([key[real], value[real]], dim=-1)

    def forward(self, layer, query, key, value, kv_cache, metadata, output, *args, **kwargs):
        if metadata is None:  # a profiling run
            return output.zero_()
        bounds, attended = metadata.query_start_loc.tolist(), output.view(query.shape)
        for request, length in enumerate(metadata.seq_lens.tolist()):
            start, end = bounds[request : request + 2]
            if start < end:
                blocks = metadata.block_table[request, : -(-length // kv_cache.shape[2])]
                history = kv_cache[blocks].transpose(0, 1).flatten(1, 2)[:, :length]
                attended[start:end] = self._attend(query[start:end].transpose(0, 1), history).transpose(0, 1)
        return output

    def _attend(self, queries, history):
        positions = torch.arange(history.shape[1])
        distance = positions[-queries.shape[1] :, None] - positions
        visible = distance >= 0
        if self.sliding_window > 0:
            visible &= distance < self.sliding_window
        keys, values = history[None].chunk(2, dim=-1)
        if self.sinks is not None:  # each head has one more score, for a key of zeros with a value of zeros
            keys, values = pad(keys, (0, 0, 0, 1)), pad(values, (0, 0, 0, 1))
            scores = torch.where(visible, 0, -torch.inf).expand(len(queries), -1, -1)
            visible = torch.cat([scores, self.sinks[:, None, None].expand(-1, len(visible), 1)], -1).to(queries.dtype)
        return scaled_dot_product_attention(queries[None], keys, values, visible, scale=self.scale, enable_gqa=True)[0]


class Backend(cpu_attn.CPUAttentionBackend):
    @staticmethod
    def get_impl_cls():
        return Attention


def decode_latent(output, queries, cache, scale, block_table, lengths):
    """Each entry of the cache is a key, and its first part is the value."""
    for request, length in enumerate(lengths.tolist()):
        keys = cache[block_table[request, : -(-length // cache.shape[1])]].flatten(0, 1)[:length]
        output[request] = (queries[request] @ keys.T * scale).softmax(-1) @ keys[:, : output.shape[-1]]


def install():
    cpu_mla.ops.mla_decode_kvcache_cpu = decode_latent
