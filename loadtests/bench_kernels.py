"""The kernels beside eager torch, torch.compile and the memory-bandwidth floor. Needs a GPU, torch and triton."""

import argparse
import itertools
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import torch
import triton
from torch import Tensor

# The script runs from a bare checkout, on a machine with nothing of ours installed.
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "kernels"))

from flinch_kernels import probe, token_stats
from flinch_kernels.reference import EPSILON

Call = Callable[[], object]
Tiling = probe.Tiling | token_stats.Tiling
UNITS, OUTPUTS = 256, 20
# A model's forward pass evicts the probe from the L2 cache, so calls rotate among more inputs than the cache holds.
COLD_BYTES = 200_000_000


def torch_probe(residual: Tensor, index: Tensor, w1: Tensor, b1: Tensor, w2: Tensor, b2: Tensor) -> Tensor:
    """Torch at its quickest: the first layer is in 16 bits, which is less exact than the kernel."""
    x = torch.nn.functional.rms_norm(residual[index], w1.shape[:1], eps=EPSILON)
    return torch.addmm(b2, (x @ w1 + b1).relu(), w2)


def torch_token_stats(logits: Tensor, tokens: Tensor) -> Tensor:
    """Torch is spared the mapping from rows to requests, and the check of each token."""
    logp = logits.log_softmax(-1, dtype=torch.float32)
    return torch.cat([logp.gather(1, tokens), -(logp.exp() * logp).nansum(-1, keepdim=True)], 1)


def device_microseconds(calls: Sequence[Call]) -> float:
    """The median time a call, replayed from a CUDA graph so that nobody pays for Python."""
    calls = list(calls) * -(-32 // len(calls))
    calls[0]()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for call in calls:
            call()
    times = []
    for _ in range(15):
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        graph.replay()  # keeps the GPU busy while the host queues the timed replay
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        times.append(1e3 * start.elapsed_time(end) / len(calls))
    return float(statistics.median(times))


def host_microseconds(call: Call) -> float:
    """The median time that Python takes to queue a call."""
    times = []
    for _ in range(500):
        torch.cuda.synchronize()
        start = time.perf_counter()
        call()
        times.append(1e6 * (time.perf_counter() - start))
    return statistics.median(times)


def copy_bandwidth() -> float:
    """Bytes read and written a microsecond by a 1 GiB copy."""
    source = torch.randn(2**28, device="cuda")
    return 2 * source.nbytes / device_microseconds([partial(torch.empty_like(source).copy_, source)])


class Case:
    """One shape: the bytes that it must read, and each contender's calls over the rotating inputs."""

    def __init__(
        self, rows: int, hidden: int, vocabulary: int, dtype: torch.dtype, tiling: Tiling | None = None
    ) -> None:
        """A hidden size or vocabulary of 0 leaves that kernel out. A tiling replaces its own kernel's default."""
        torch.compiler.reset()
        self.bytes = dtype.itemsize * (hidden * (rows + UNITS) + rows * vocabulary)
        self._rows, self._dtype = rows, dtype
        self._out = torch.empty(rows, OUTPUTS + 2, device="cuda")
        self._probe_tiling = tiling if isinstance(tiling, probe.Tiling) else None
        stats_tiling = tiling if isinstance(tiling, token_stats.Tiling) else None
        self._token_stats = token_stats.TokenStats(torch.device("cuda"), rows, stats_tiling)
        self._compiled_probe = torch.compile(torch_probe, dynamic=False)
        self._compiled_token_stats = torch.compile(torch_token_stats, dynamic=False)
        self.calls: dict[str, list[Call]] = {"ours": [], "eager": [], "compiled": []}
        for _ in range(max(2, min(COLD_BYTES // self.bytes, 400))):
            parts = [make(size) for make, size in [(self._probe, hidden), (self._stats, vocabulary)] if size]
            for calls, steps in zip(self.calls.values(), zip(*parts, strict=True), strict=True):
                calls.append(partial(self._run, steps))

    @staticmethod
    def _run(steps: Sequence[Call]) -> None:
        for step in steps:
            step()

    def _probe(self, hidden: int) -> list[Call]:
        residual = torch.randn(self._rows, hidden, device="cuda", dtype=self._dtype)
        index = torch.randperm(self._rows, device="cuda")
        w1 = torch.randn(hidden, UNITS, device="cuda", dtype=self._dtype) / hidden**0.5
        b1, w2, b2 = (torch.randn(shape, device="cuda") for shape in [(UNITS,), (UNITS, OUTPUTS), (OUTPUTS,)])
        kernel = probe.Probe(w1, b1, w2, b2, self._dtype, self._rows, self._probe_tiling)
        ours = partial(kernel, residual, index, self._out)
        return [ours, *(partial(f, residual, index, w1, b1, w2, b2) for f in (torch_probe, self._compiled_probe))]

    def _stats(self, vocabulary: int) -> list[Call]:
        logits = 4 * torch.randn(self._rows, vocabulary, device="cuda", dtype=self._dtype)
        tokens = torch.randint(vocabulary, (self._rows, 1), device="cuda")
        starts = torch.arange(self._rows + 1, device="cuda", dtype=torch.int32)
        ours = partial(self._token_stats, logits, tokens, starts, self._out)
        return [ours, *(partial(f, logits, tokens) for f in (torch_token_stats, self._compiled_token_stats))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1, 8, 64, 256, 1024])
    parser.add_argument("--hidden", type=int, nargs="*", default=[4096, 576, 16384])
    parser.add_argument("--vocabulary", type=int, nargs="*", default=[151936, 50257])
    parser.add_argument("--dtype", choices=["bfloat16", "float16"], default="bfloat16")
    options = parser.parse_args()
    if not torch.cuda.is_available():
        sys.exit("This benchmark needs a CUDA device. loadtests/bench_scorer.py measures the CPU scorer.")

    torch.manual_seed(0)
    bandwidth = copy_bandwidth()
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}, triton {triton.__version__}, {options.dtype}")
    print(f"{UNITS} units, {OUTPUTS} outputs, copy bandwidth {bandwidth / 1e6:.2f} TB/s, times in microseconds\n")
    print("| Kernel | Hidden | Vocabulary | Rows | Ours | Eager | Compiled | Floor | Speed-up | Of bandwidth | Host |")
    print("|---" * 11 + "|")
    shapes = [("probe", hidden, 0) for hidden in options.hidden]
    shapes += [("token_stats", 0, vocabulary) for vocabulary in options.vocabulary]
    shapes += [("both", *sizes) for sizes in zip(options.hidden[:1], options.vocabulary[:1], strict=False)]
    for (name, hidden, vocabulary), rows in itertools.product(shapes, options.rows):
        case = Case(rows, hidden, vocabulary, getattr(torch, options.dtype))
        ours, eager, compiled = map(device_microseconds, case.calls.values())
        floor = case.bytes / bandwidth
        host = " / ".join(f"{host_microseconds(calls[0]):.0f}" for calls in case.calls.values())
        print(
            f"| {name} | {hidden or ''} | {vocabulary or ''} | {rows} | {ours:.1f} | {eager:.1f} | {compiled:.1f} "
            f"| {floor:.1f} | {min(eager, compiled) / ours:.1f}x | {floor / ours:.0%} | {host} |",
            flush=True,
        )
    print("\nSpeed-up is over the quicker of eager and compiled. Host is Python's time: ours / eager / compiled.")


if __name__ == "__main__":
    main()
