"""Says before any download that a machine is too small.

It uses the standard library alone, because `make serve` runs it as a script before anything is installed.
"""

import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from runpy import run_path

GB = 10**9
ROCM_DEVICE = Path("/dev/kfd")
# The models that have a bundle in the box, largest first, with the size of their weights.
SHIPPED = {
    "HuggingFaceTB/SmolLM2-1.7B-Instruct": 3.43 * GB,
    "HuggingFaceTB/SmolLM2-360M-Instruct": 0.73 * GB,
    "HuggingFaceTB/SmolLM2-135M-Instruct": 0.27 * GB,
}
DEFAULT_MODEL = next(iter(SHIPPED))


def has_gpu() -> bool:
    return has_nvidia_gpu() or has_rocm_gpu()


def has_rocm_gpu() -> bool:
    """An AMD GPU, and a torch that was built for it. Its version file tells, with no slow import."""
    hidden = any(os.environ.get(f"{name}_VISIBLE_DEVICES") in ("", "-1") for name in ("HIP", "ROCR", "CUDA"))
    torch = find_spec("torch")
    if hidden or not (ROCM_DEVICE.exists() and torch and torch.origin):
        return False
    return bool(run_path(str(Path(torch.origin).with_name("version.py"))).get("hip"))


def has_nvidia_gpu() -> bool:
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or not shutil.which("nvidia-smi"):
        return False
    return subprocess.run(["nvidia-smi", "-L"], capture_output=True, check=False).returncode == 0


def free_memory() -> float:
    if sys.platform != "linux":
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") - 2.5 * GB  # what macOS cannot page out
    available = int(re.findall(r"MemAvailable:\s*(\d+)", Path("/proc/meminfo").read_text())[0]) * 1024
    container = Path("/sys/fs/cgroup/memory.max")
    limit = container.read_text().strip() if container.exists() else "max"
    return available if limit == "max" else min(available, int(limit))


def free_disk(folder: Path) -> float:
    folder = folder.absolute()
    return shutil.disk_usage(next(path for path in (folder, *folder.parents) if path.exists())).free


def shortage(model: str, weights: float, download: float, memory: float | None, disk: float) -> str | None:
    """Why the model does not fit, if it does not. `memory` is None where the weights go to a GPU."""

    def needs(size: float) -> float:
        return 1.2 * size + GB  # the cache of keys and values, and torch itself

    if memory is not None and memory < needs(weights):
        problem = f"{model} needs about {needs(weights) / GB:.1f} GB of memory, and {memory / GB:.1f} GB is free."
    elif disk < download:
        problem = f"{model} needs about {download / GB:.1f} GB more on disk, and {disk / GB:.1f} GB is free."
    else:
        return None
    for name, size in SHIPPED.items():
        if size < min(weights, disk) and (memory is None or needs(size) <= memory):
            return f"{problem} A smaller model fits:\n    make serve MODEL={name}    (or: flinch serve {name})"
    return f"{problem} No smaller model fits, so free some first."


def before_install(model: str, environment: Path) -> str | None:
    packages = (10 if has_gpu() else 7 if sys.platform == "linux" else 2) * GB  # torch for Linux brings CUDA along
    if (disk := free_disk(environment)) < packages:
        return f"The Python packages need about {packages / GB:.0f} GB on disk, and {disk / GB:.1f} GB is free."
    weights = SHIPPED.get(model, 0)  # any other model is measured by `flinch serve`, before its own download
    return shortage(model, weights, weights, None if has_gpu() else free_memory(), disk - packages)


if __name__ == "__main__":
    sys.exit(before_install(sys.argv[2] if len(sys.argv) > 2 else DEFAULT_MODEL, Path(sys.argv[1])))
