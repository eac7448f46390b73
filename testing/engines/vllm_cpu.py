"""What makes `vllm serve` run on a CPU, through the platform in testing/shim, with piecewise compilation on."""

import os
from pathlib import Path

SHIM = Path(__file__).parents[1] / "shim"

ENV: dict[str, str] = {
    "PYTHONPATH": os.pathsep.join(filter(None, [str(SHIM), os.environ.get("PYTHONPATH")])),
    "VLLM_PLUGINS": "cpu_shim",
    "TRITON_INTERPRET": "1",
    "CUDA_VISIBLE_DEVICES": "",  # when this is unset and there is no driver, vLLM turns Triton off
    "OMP_NUM_THREADS": "1",
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "TIKTOKEN_ENCODINGS_BASE": str(SHIM),  # so that nothing downloads the vocabulary of gpt-oss
    "PYTHONDONTWRITEBYTECODE": "",  # without cached bytecode a start takes twice as long
}

FLAGS: list[str] = [
    "--max-model-len=1024",
    "--max-num-seqs=8",
    "--max-num-batched-tokens=256",
    "--block-size=32",
    f"--kv-cache-memory-bytes={256 * 2**20}",
]
