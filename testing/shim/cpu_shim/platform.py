"""vLLM's CPU platform, with the scheduling and compilation that a GPU would get."""

import os

from vllm.platforms.cpu import CpuPlatform


class ShimPlatform(CpuPlatform):
    @classmethod
    def import_kernels(cls):
        """The wheel's kernels need a CUDA driver."""

    @classmethod
    def get_attn_backend_cls(cls, *args, **kwargs):
        return "cpu_shim.attention.Backend"

    @classmethod
    def check_and_update_config(cls, config):
        from cpu_shim import loopback  # its imports need the platform to exist

        loopback.install()
        parallel, scheduler, compilation = config.parallel_config, config.scheduler_config, config.compilation_config
        if parallel.worker_cls == "auto":
            parallel.worker_cls = "cpu_shim.worker.Worker"
        as_on_a_gpu = scheduler.async_scheduling, parallel.distributed_executor_backend, compilation.mode
        super().check_and_update_config(config)
        scheduler.async_scheduling, parallel.distributed_executor_backend, compilation.mode = as_on_a_gpu
        compilation.compile_sizes = []
        config.kernel_config.enable_jit_warmup = False  # the interpreter compiles nothing
        os.environ["VLLM_WORKER_MULTIPROC_METHOD"] = "fork"  # or each process spends ten seconds importing vLLM
