"""For tests only: a platform on which vLLM's official CUDA wheel runs its GPU model runner on a CPU.

The wheel has no CPU kernels, so torch stands in for them and Triton's interpreter runs the runner's own.
"""


def platform_name():
    return "cpu_shim.platform.ShimPlatform"
