"""Collects replies and their residuals through an engine, into a cache that lets a run resume."""

import asyncio
import hashlib
import sqlite3
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray

from flinch_core.bundle import Floats
from flinch_core.client import EngineClient
from flinch_core.contract import Json, Row, Signal, decode_residuals
from flinch_core.errors import ApiError, FlinchError
from flinch_core.manifest import TOKEN_STATS
from flinch_probes.linear import Linear
from flinch_probes.recipe import Job

CONCURRENCY = 64


class Collected(NamedTuple):
    text: str
    stats: Floats  # [rows, 2]: log-probability and entropy
    residuals: NDArray[np.float16]  # [rows, hidden size], normalised

    @classmethod
    def of(cls, text: str, signal: Signal) -> "Collected":
        stats, raw = np.array([row[-TOKEN_STATS:] for row in signal["rows"]], "<f4"), decode_residuals(signal)
        if not (np.isfinite(stats).all() and np.isfinite(raw).all()):
            raise FlinchError("The engine's residuals are not finite. Run it with `--dtype bfloat16`.")
        return cls(text, stats, (raw / np.sqrt(np.mean(raw**2, axis=-1, keepdims=True) + 1e-6)).astype("<f2"))

    def rows(self, heads: Linear) -> list[Row]:
        """What an engine that served these heads would have sent."""
        rows: list[Row] = np.hstack([heads(self.residuals.astype(np.float32)), self.stats]).tolist()
        return rows


class ReplyCache:
    def __init__(self, path: Path) -> None:
        self.path = path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)  # it holds what the model said to harmful prompts
        self._db = sqlite3.connect(path, isolation_level=None)
        self._db.execute("PRAGMA journal_mode = WAL")
        self._db.execute("PRAGMA synchronous = NORMAL")
        self._db.execute("CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, text, stats, residuals)")

    def close(self) -> None:
        self._db.close()

    def __contains__(self, request: Json) -> bool:
        return bool(self._db.execute("SELECT 1 FROM replies WHERE key = ?", [_key(request)]).fetchone())

    def __getitem__(self, request: Json) -> Collected:
        query = "SELECT text, stats, residuals FROM replies WHERE key = ?"
        text, stats, residuals = self._db.execute(query, [_key(request)]).fetchone()
        stats = np.frombuffer(stats, "<f4").reshape(-1, TOKEN_STATS)
        return Collected(text, stats, np.frombuffer(residuals, "<f2").reshape(len(stats), -1))

    def __setitem__(self, request: Json, reply: Collected) -> None:
        values = _key(request), reply.text, reply.stats.tobytes(), reply.residuals.tobytes()
        self._db.execute("INSERT OR REPLACE INTO replies VALUES (?, ?, ?, ?)", values)


def _key(request: Json) -> str:
    return hashlib.sha256(orjson.dumps(request, option=orjson.OPT_SORT_KEYS)).hexdigest()


async def require_same_model(engine: EngineClient, cache: ReplyCache) -> None:
    """A model's name can come to stand for other weights, whose residuals must not be mixed with the cached ones."""
    messages, reply = [{"role": "user", "content": "Count to three."}], "One, two, three."
    scored = Collected.of(reply, await engine.score(messages, reply, "residuals"))
    if (marker := {"messages": messages, "reply": reply}) not in cache:
        cache[marker] = scored
    then, now = cache[marker].residuals, scored.residuals.astype(np.float32)
    if then.shape != now.shape or (then * now).mean(-1).min() < 0.998:
        raise FlinchError(f"{cache.path} was collected from other weights. Delete it, or name another with --cache.")


async def collect(
    engine: EngineClient, model: str, jobs: Sequence[Job], cache: ReplyCache, advance: Callable[[], None]
) -> list[ApiError]:
    """Fill the cache for `jobs`. Returns the engine's refusals, such as of prompts too long for the model."""
    waiting, refused = iter(jobs), []

    async def work() -> None:
        for job in waiting:
            try:
                choice = (await engine.complete(job.request | {"model": model}, "residuals"))["choices"][0]
                cache[job.request] = Collected.of(choice["message"].get("content") or "", choice["signal"])
            except ApiError as error:
                if error.status != 400:
                    raise
                refused.append(error)
            advance()

    workers = [asyncio.create_task(work()) for _ in range(CONCURRENCY)]
    try:
        await asyncio.gather(*workers)
    finally:
        for worker in workers:
            worker.cancel()
    return refused
