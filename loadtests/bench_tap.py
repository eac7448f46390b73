"""What the tap costs the host in one decoding step: in the worker, and in the scheduler and API server.

    python loadtests/bench_tap.py

The worker's part needs no vLLM. With CUDA it includes the kernel launches and the copy. Without, the scorer is left
out, since there it is arithmetic that the host must wait for and not a launch.
"""

import argparse
import pickle
from collections.abc import Callable, Mapping
from importlib.util import find_spec
from math import isfinite
from statistics import quantiles
from time import perf_counter_ns
from typing import Any

import numpy as np
import torch

from flinch_core.bundle.io import ProbeWeights
from flinch_core.types import Floats
from flinch_engines.scoring.scorer import Scorer, make_scorer
from flinch_engines.vllm_plugin.sampling_mask_transport import StepRows
from flinch_engines.vllm_plugin.signals import Signals
from flinch_engines.vllm_plugin.step import Tap

Job = Callable[[], object]


def time_jobs(jobs: Mapping[str, Job], repeats: int, settle: Job = lambda: None) -> dict[str, list[float]]:
    """Quartiles in microseconds. The jobs take turns, so that a busy spell falls on all of them."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(repeats):
        for name, job in jobs.items():
            start = perf_counter_ns()
            job()
            times[name].append((perf_counter_ns() - start) / 1000)
            settle()
    return {name: quantiles(samples[repeats // 10 :]) for name, samples in times.items()}


def show(quartiles: list[float]) -> str:
    return f"{quartiles[1]:7.1f} ({quartiles[0]:.1f} to {quartiles[2]:.1f})".ljust(28)


def bench_worker(options: argparse.Namespace) -> None:
    cuda, requests = torch.cuda.is_available(), options.requests
    device, dtype = torch.device("cuda" if cuda else "cpu"), torch.bfloat16
    scorer: Scorer
    if cuda:
        shapes = [
            (options.hidden, options.units),
            (options.units,),
            (options.units, options.outputs),
            (options.outputs,),
        ]
        weights = ProbeWeights(*(np.full(shape, 0.01, np.float32) for shape in shapes))
        scorer = make_scorer(weights, device, dtype, requests)
    else:
        scored = torch.randn(requests, options.outputs + 2)
        scorer = lambda residual, index, logits, tokens, starts: scored  # noqa: E731

    tap, slots, host_starts = Tap(scorer, requests, False), np.arange(requests), np.arange(requests + 1, dtype=np.int32)
    for slot in range(requests):
        tap.assign(slot, "rows")
    residual = torch.randn(requests, options.hidden, dtype=dtype, device=device)
    logits = torch.randn(requests, options.vocabulary if cuda else 1, dtype=dtype, device=device)
    index, starts = torch.arange(requests, device=device), torch.tensor(host_starts, device=device)
    tokens = index[:, None].clone()
    step: dict[str, Any] = {}

    def queue() -> None:
        modes = tap.modes(slots)
        assert modes is not None
        step["pending"] = tap.measure(modes, residual, index, logits, tokens, starts, host_starts)

    def collect() -> None:
        step["rows"] = step.pop("pending").collect()

    jobs = {"queue": queue, "collect": collect, "pickle (several workers only)": lambda: pickle.dumps(step["rows"])}
    with torch.inference_mode():
        times = time_jobs(jobs, options.repeats, torch.cuda.synchronize if cuda else lambda: None)
    where = f"{torch.cuda.get_device_name()}, with launches and copy" if cuda else "no GPU, so without the scorer"
    print(f"\nWorker ({where})")
    for name, quartiles in times.items():
        print(f"  {name:34}{show(quartiles)}")
    print(f"  {'total':34}{sum(quartiles[1] for quartiles in times.values()):7.1f}")


class PlainRows:
    """The baseline: a numpy view for each request, with float32 bits as the int32 that the channel declares."""

    def __init__(self, values: Floats, mask_type: Any) -> None:
        self._values, self._mask_type, self._tapped = values[:, None], mask_type, [True] * len(values)

    def slice_request(self, request: int, count: int) -> Any:
        if not self._tapped[request]:
            return None
        rows = self._values[request, :count]
        offsets = None if count == 1 else np.arange(count + 1) * rows.shape[1]
        return self._mask_type(rows.ravel().view(np.int32), offsets)


def decode_plainly(masks: list[Any]) -> None:
    for mask in masks:
        for row in mask.to_nested_list():
            [value if isfinite(value) else None for value in np.array(row, np.int32).view(np.float32).tolist()]


def bench_transport(options: argparse.Namespace) -> None:
    from vllm.v1.outputs import SamplingMaskLists
    from vllm.v1.serial_utils import MsgpackDecoder, MsgpackEncoder

    requests, width = range(options.requests), options.outputs + 2
    values = np.random.default_rng(0).normal(size=(len(requests), width)).astype(np.float32)
    encoder, decoder = MsgpackEncoder(), MsgpackDecoder(list[SamplingMaskLists])
    signals = [Signals("0" * 16, width, residuals=False) for _ in requests]

    def decode(masks: list[Any]) -> None:
        for each, mask in zip(signals, masks, strict=True):
            each.add(0, 1, mask.to_nested_list())
            each.take(0)

    def stages(rows: StepRows | PlainRows, decode: Callable[[list[Any]], object]) -> dict[str, Job]:
        def cut() -> list[Any]:
            return [rows.slice_request(request, 1) for request in requests]

        received = decoder.decode(encoder.encode(cut()))
        return {
            "slicing": cut,
            "slicing and decoding": lambda: (cut(), decode(received)),
            "the same, with vLLM's msgpack": lambda: decode(decoder.decode(encoder.encode(cut()))),
        }

    ours = stages(StepRows(values.tobytes(), width, list(requests), {}), decode)
    plain = stages(PlainRows(values, SamplingMaskLists), decode_plainly)
    print(f"\n{'Scheduler and API server':39}{'Flinch':28}{'plain':25}ratio")
    for name in ours:
        times = time_jobs({"ours": ours[name], "plain": plain[name]}, options.repeats)
        print(f"  {name:34}{show(times['ours'])}{show(times['plain'])}{times['ours'][1] / times['plain'][1]:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    sizes = {"requests": 256, "hidden": 4096, "vocabulary": 152_064, "units": 128, "outputs": 11, "repeats": 1000}
    for name, default in sizes.items():
        parser.add_argument(f"--{name}", type=int, default=default, help="default: %(default)s")
    options = parser.parse_args()
    print(f"Microseconds a step at {options.requests} requests: the median, and the quartiles")
    bench_worker(options)
    if find_spec("vllm"):
        bench_transport(options)
    else:
        print("\nScheduler and API server: not measured, since vLLM is not installed")


if __name__ == "__main__":
    main()
