"""Causal attention over the paged cache, in torch. It has no soft cap, sinks, ALiBi or latent attention."""

import torch
from torch.nn.functional import scaled_dot_product_attention
from vllm.v1.attention.backends import cpu_attn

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
        return scaled_dot_product_attention(queries[None], keys, values, visible, scale=self.scale, enable_gqa=True)[0]


class Backend(cpu_attn.CPUAttentionBackend):
    @staticmethod
    def get_impl_cls():
        return Attention
