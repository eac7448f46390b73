"""vLLM's CPU worker, with torch in the place of each kernel that is missing or too slow to interpret."""

import torch
from vllm.v1.worker import cpu_worker

# isort: split
# Importing the CPU worker replaces CUDA's streams and events, which must happen before these modules bind them.
from vllm.compilation.passes.utility.fix_functionalization import FixFunctionalizationPass
from vllm.model_executor.layers import utils
from vllm.model_executor.layers.rotary_embedding.base import RotaryEmbedding
from vllm.model_executor.layers.rotary_embedding.mrope import MRotaryEmbedding
from vllm.utils.cpu_resource_utils import get_worker_memory_nodes
from vllm.v1.sample.ops.topk_topp_sampler import apply_top_k_top_p_pytorch
from vllm.v1.worker.gpu.sample import logprob, sampler

from cpu_shim import attention, experts, recurrent


class Worker(cpu_worker.CPUWorker):
    """Naming this class is what makes a worker process import the replacements below."""


def sample(logits, slots, temperatures, seeds, positions, **options):
    """The logits already have their temperature."""
    tokens = logits.argmax(-1)
    for row, (slot, position) in enumerate(zip(slots.tolist(), positions.tolist(), strict=True)):
        if slot >= 0 and temperatures[slot] != 0:
            generator = torch.Generator().manual_seed(hash((int(seeds[slot]), position)) % 2**63)
            tokens[row] = torch.multinomial(logits[row].float().softmax(-1), 1, generator=generator)
    return tokens


def token_logprobs(logits, tokens, *args, **kwargs):
    return logits.float().log_softmax(-1).gather(-1, tokens.long())


# These call compiled operators that the wheel has only for CUDA.
torch.ops._C.init_cpu_memory_env = lambda nodes: None
utils.check_cpu_sgl_kernel = lambda *args: False
RotaryEmbedding.forward_cpu = RotaryEmbedding.forward_native
FixFunctionalizationPass.__call__ = lambda self, graph: None
MRotaryEmbedding.forward_cpu = MRotaryEmbedding.forward_native
attention.install()
experts.install()
recurrent.install()

# vLLM would give each data-parallel worker a NUMA node of its own.
cpu_worker.get_worker_memory_nodes = lambda assigned: get_worker_memory_nodes(None)

# A pass over the vocabulary takes the interpreter tenths of a second.
sampler.gumbel_sample = sample
sampler.apply_top_k_top_p = lambda logits, k, p: apply_top_k_top_p_pytorch(logits, k, p, allow_cpu_sync=True)
logprob.compute_token_logprobs = token_logprobs
