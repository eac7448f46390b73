"""Whether the dial keeps its promise: set it on many calibration sets drawn from a pool, and check it on the pool."""

import argparse
import json
import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from flinch_core.gating import thresholds
from flinch_core.types import Json

HELD, PASSED_OF_BEST = 0.94, 0.6


def trial(
    confidence: NDArray[np.float64], correct: NDArray[np.bool_], target: float, size: int, draws: int, seed: int
) -> Json:
    """Sets are drawn with replacement, so the pool is the population. A refused target counts as passing nothing."""
    pool, rng = thresholds.tabulate(confidence.tolist(), correct.tolist()), np.random.default_rng(seed)
    best = max(
        (p for p, wrong in zip(pool.passed, pool.wrong, strict=True) if wrong <= target * len(correct)), default=0
    )
    steps = []
    for _ in range(draws):
        drawn = rng.integers(len(correct), size=size)
        try:
            threshold = thresholds.lowest_threshold(
                thresholds.tabulate(confidence[drawn].tolist(), correct[drawn].tolist()), target
            )
        except (thresholds.TooFewLabels, thresholds.TargetUnreachable):
            continue
        steps.append(round(threshold * 100))
    passed, wrong = np.array(pool.passed)[steps], np.array(pool.wrong)[steps]
    broken = int((wrong > target * len(correct)).sum())
    return {
        "target": target,
        "pool": len(correct),
        "size": size,
        "draws": draws,
        "refused": draws - len(steps),
        "held": 1 - broken / draws,
        "held_where_set": 1 - broken / len(steps) if steps else None,
        "passed_of_best": float(passed.sum() / draws / best) if best else 0.0,
        "passed": float(passed.sum() / draws / len(correct)),
        "confident_wrong": float(wrong.sum() / draws / len(correct)),
        "wrong_among_passed": float(wrong.sum() / passed.sum()) if passed.sum() else None,
    }


def read_pool(path: Path) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Lines with no confidence or no grade are not scored replies, and are left out."""
    rows = (json.loads(line) for line in path.read_text("utf-8-sig").splitlines() if line.strip())
    pool = [(row["confidence"], row["correct"]) for row in rows if None not in (row["confidence"], row["correct"])]
    if not pool or not all(0 <= confidence <= 1 and correct in (True, False) for confidence, correct in pool):
        raise ValueError("it must have lines with a confidence from 0 to 1 and a `correct` of true or false")
    return np.array([row[0] for row in pool], float), np.array([row[1] for row in pool], bool)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pool", type=Path, help="JSON Lines with `confidence` and `correct`")
    parser.add_argument("--targets", type=float, nargs="+", default=[0.02, 0.05])
    parser.add_argument("--size", type=int, default=1000, help="answers in a calibration set (default: %(default)s)")
    parser.add_argument("--draws", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    try:
        pool = read_pool(options.pool)
    except (OSError, ValueError, KeyError, TypeError) as error:
        sys.exit(f"{options.pool} cannot be read: {error!r}")
    results = [trial(*pool, target, options.size, options.draws, options.seed) for target in options.targets]
    print(*map(json.dumps, results), sep="\n")
    if any(result["held"] < HELD or result["passed_of_best"] < PASSED_OF_BEST for result in results):
        sys.exit(f"A target held in under {HELD:.0%} of draws, or passed under {PASSED_OF_BEST:.0%} of the best.")


if __name__ == "__main__":
    main()
