"""The CPU scorer beside eager torch: the probe alone, the token stats alone, and a whole step."""

import argparse
import itertools
import statistics
import time
from collections.abc import Callable, Sequence

import onnxruntime
import torch

from flinch_core.bundle.io import ProbeWeights
from flinch_engines.scoring.onnx_probe import OnnxProbe
from flinch_engines.scoring.scorer import make_scorer
from flinch_engines.scoring.torch_scorer import token_stats
from flinch_kernels import reference

Call = Callable[[], object]
UNITS, OUTPUTS = 256, 20


def microseconds(calls: Sequence[Call]) -> list[float]:
    """Each call's median time. They take turns in short bursts, so that a busy machine slows all alike."""
    times: list[list[float]] = [[] for _ in calls]
    for _, (call, samples), _ in itertools.product(range(10), zip(calls, times, strict=True), range(20)):
        start = time.perf_counter()
        call()
        samples.append(1e6 * (time.perf_counter() - start))
    return [statistics.median(samples) for samples in times]


def contenders(rows: int, hidden: int, vocabulary: int, dtype: torch.dtype) -> list[tuple[Call, Call]]:
    """Ours and eager torch, for each column of the table."""
    tensors = [
        torch.randn(shape) / shape[0] ** 0.5 for shape in [(hidden, UNITS), (UNITS,), (UNITS, OUTPUTS), (OUTPUTS,)]
    ]
    weights = ProbeWeights(*(tensor.numpy() for tensor in tensors))
    probe, scorer = OnnxProbe(weights, rows), make_scorer(weights, torch.device("cpu"), dtype, rows)
    residual, index = torch.randn(rows, hidden, dtype=dtype), torch.randperm(rows)
    sampling = (
        4 * torch.randn(rows, vocabulary, dtype=dtype),
        torch.randint(vocabulary, (rows, 1)),
        torch.arange(rows + 1),
    )

    def eager_probe() -> torch.Tensor:
        return reference.probe(residual, index, *tensors)

    def eager_stats() -> torch.Tensor:
        return reference.token_stats(*sampling)

    return [
        (lambda: probe(residual, index), eager_probe),
        (lambda: token_stats(*sampling), eager_stats),
        (lambda: scorer(residual, index, *sampling), lambda: torch.cat([eager_probe(), eager_stats()], 1)),
    ]


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1, 2, 4, 8])
    parser.add_argument("--hidden", type=int, nargs="+", default=[576, 2048])
    parser.add_argument("--vocabulary", type=int, default=49152)
    parser.add_argument("--dtype", choices=["bfloat16", "float16", "float32"], default="bfloat16")
    parser.add_argument("--threads", type=int, default=1, help="for torch; ONNX Runtime always has one")
    options = parser.parse_args()

    torch.manual_seed(0)
    torch.set_num_threads(options.threads)
    print(f"torch {torch.__version__} on {options.threads} thread(s), ONNX Runtime {onnxruntime.__version__}")
    print(f"{options.dtype}, {UNITS} units, {OUTPUTS} outputs, vocabulary {options.vocabulary}")
    print("Microseconds, ours / eager\n")
    print("| Hidden | Rows | Probe | Token stats | Whole step |")
    print("|---" * 5 + "|")
    for hidden, rows in itertools.product(options.hidden, options.rows):
        times = map(microseconds, contenders(rows, hidden, options.vocabulary, getattr(torch, options.dtype)))
        cells = " | ".join(f"{ours:.0f} / {eager:.0f} ({eager / ours:.1f}x)" for ours, eager in times)
        print(f"| {hidden} | {rows} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
