"""Times each kernel under other tilings than its default, on one GPU. Needs only torch and triton."""

import itertools
import multiprocessing
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor

import torch
from triton.runtime.errors import OutOfResources

from flinch_kernels import probe, token_stats
from loadtests.bench_kernels import OUTPUTS, UNITS, Case, Tiling, device_microseconds

HIDDEN, VOCABULARY, ROWS, DTYPE = 4096, 151936, (1, 64, 256), torch.bfloat16
SHOWN = 5
PROBE = [probe.Tiling(16, *sizes) for sizes in itertools.product([64, 128], [128, 256], [4, 8, 16], [4, 8], [3])]
TOKEN_STATS = [token_stats.Tiling(*sizes) for sizes in itertools.product([2048, 4096, 8192], [1, 2, 4], [4, 8])]


def precompile(tiling: Tiling) -> None:
    """Fills Triton's cache on disk."""
    if isinstance(tiling, probe.Tiling):
        for aligned in True, False:
            probe.probe_variant(HIDDEN, UNITS, OUTPUTS, DTYPE, aligned, tiling).compile()
    else:
        token_stats.TokenStats(torch.device("cuda"), 1, tiling)


def report(name: str, default: Tiling, tilings: Sequence[Tiling], hidden: int, vocabulary: int) -> None:
    """Tilings are ranked by their mean slow-down from the best at each size, so a large batch has no more say."""
    times = {}
    for tiling in dict.fromkeys([default, *tilings]):
        try:
            cases = (Case(rows, hidden, vocabulary, DTYPE, tiling) for rows in ROWS)
            times[tiling] = [device_microseconds(case.calls["ours"]) for case in cases]
        except OutOfResources:
            continue
    table = torch.tensor([*times.values()])
    slowdown = dict(zip(times, (table / table.amin(0)).mean(1).tolist(), strict=True))
    print(f"\n{name}: microseconds at {ROWS} rows")
    for tiling in dict.fromkeys([*sorted(times, key=slowdown.__getitem__)[:SHOWN], default]):
        figures = " ".join(f"{time:6.1f}" for time in times[tiling])
        print(f"{figures}  {tiling}{' (the default)' * (tiling == default)}", flush=True)


def main() -> None:
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn"), max_workers=8) as pool:
        list(pool.map(precompile, [*PROBE, *TOKEN_STATS]))
    report("probe", probe.Tiling(), PROBE, HIDDEN, 0)
    report("token_stats", token_stats.Tiling(), TOKEN_STATS, 0, VOCABULARY)


if __name__ == "__main__":
    main()
