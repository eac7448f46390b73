"""vLLM's CPU platform, with the scheduling and compilation that a GPU would get."""

import os

import torch
from vllm.platforms.cpu import CpuPlatform


class ShimPlatform(CpuPlatform):
    @classmethod
    def import_kernels(cls):
        """The wheel's kernels need a CUDA driver."""

    @classmethod
    def get_attn_backend_cls(cls, selected_backend, attn_selector_config, *args, **kwargs):
        latent = "vllm.v1.attention.backends.mla.cpu_mla.CPUMLABackend"
        return latent if attn_selector_config.use_mla else "cpu_shim.attention.Backend"

    @classmethod
    def check_and_update_config(cls, config):
        from cpu_shim import loopback  # its imports need the platform to exist

        loopback.install()
        torch.cpu._is_amx_tile_supported = lambda: False  # or vLLM would choose its kernels for AMX
        parallel, scheduler, compilation = config.parallel_config, config.scheduler_config, config.compilation_config
        if parallel.worker_cls == "auto":
            parallel.worker_cls = "cpu_shim.worker.Worker"
        as_on_a_gpu = scheduler.async_scheduling, parallel.distributed_executor_backend, compilation.mode
        super().check_and_update_config(config)
        scheduler.async_scheduling, parallel.distributed_executor_backend, compilation.mode = as_on_a_gpu
        compilation.compile_sizes = []
        config.kernel_config.enable_jit_warmup = False  # the interpreter compiles nothing
        os.environ["VLLM_WORKER_MULTIPROC_METHOD"] = "fork"  # or each process spends ten seconds importing vLLM
