"""Carries a probe to another model, by a linear map between their residuals on the same replies."""

from collections.abc import Iterable, Sequence

import numpy as np

from flinch_core.bundle.io import ProbeWeights
from flinch_core.types import Floats, Json
from flinch_probes.collection.cache import ReplyCache
from flinch_probes.collection.planning import PlannedRequest
from flinch_probes.training import network

_PENALTY = 100  # in rows' worth of each feature's variance


def shared_jobs(jobs: Sequence[PlannedRequest], count: int) -> list[PlannedRequest]:
    """Half are questions, whatever their share of the data: their heads read the finest differences."""
    learning = sorted((job for job in jobs if job.item.split == "train"), key=lambda job: job.item.draw("shared"))
    questions = [job for job in learning if job.item.answers][: count // 2]
    return questions + [job for job in learning if not job.item.answers][: count - len(questions)]


def replay(job: PlannedRequest, source: ReplyCache) -> Json:
    return {"messages": job.request["messages"], "reply": source[job.request].text}


def mapped(probe: ProbeWeights, pairs: Iterable[tuple[Floats, Floats]]) -> ProbeWeights:
    """Ridge regression is linear in its targets, so fitting the first layer's output equals folding the map into it."""
    rows, sum_x, sum_y, xx, xy = 0, np.zeros(1), np.zeros(1), np.zeros(1), np.zeros(1)
    for source, target in pairs:
        x, y = _aligned(target.astype(float), source @ probe.w1 + probe.b1)
        rows, sum_x, sum_y, xx, xy = rows + len(x), sum_x + x.sum(0), sum_y + y.sum(0), xx + x.T @ x, xy + x.T @ y
    centre = sum_x / rows
    scatter = xx - np.outer(centre, sum_x)
    variance = np.diag(scatter) / rows
    ridge = np.diag(_PENALTY * (variance + 0.01 * np.median(variance)))
    w1 = np.linalg.solve(scatter + ridge, xy - np.outer(centre, sum_y))
    moved = probe._replace(w1=w1.astype(np.float32), b1=(sum_y / rows - centre @ w1).astype(np.float32))
    return network.round_to_bf16(moved, centre.astype(np.float32))


def _aligned(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """A replay adds an end-of-turn row to a reply that was cut. A wider gap means other tokens, matched by position."""
    if 0 <= len(x) - len(y) <= 1:
        return x[: len(y)], y
    return x, y[np.linspace(0, len(y) - 1, len(x)).round().astype(int)]
