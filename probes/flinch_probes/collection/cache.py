"""Replies with their residuals, in a file that lets a run resume."""

import hashlib
import sqlite3
from pathlib import Path
from typing import NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray

from flinch_core.errors import FlinchError
from flinch_core.heads.base import TOKEN_STATS
from flinch_core.protocol.contract import Signal, decode_residuals
from flinch_core.types import Floats, Json

SCHEMA = 1


class TappedReply(NamedTuple):
    text: str
    stats: Floats  # [rows, 2]: log-probability and entropy
    residuals: NDArray[np.float16]  # [rows, hidden size], normalised
    # Each of these is None where the engine did not say, or the reply was cached by an older Flinch.
    chars: list[int] | None = None  # how much of the text each row's token completed
    finish_reason: str | None = None  # a replayed text has none
    answer_at: int | None = None  # the row at which a reasoning model's answer starts

    @classmethod
    def of(cls, text: str, signal: Signal, finish_reason: str | None = None) -> "TappedReply":
        stats, raw = np.array([row[-TOKEN_STATS:] for row in signal["rows"]], "<f4"), decode_residuals(signal)
        if not (np.isfinite(stats).all() and np.isfinite(raw).all()):
            raise FlinchError("The engine's residuals are not finite. Run it with `--dtype bfloat16`.")
        residuals = (raw / np.sqrt(np.mean(raw**2, axis=-1, keepdims=True) + 1e-6)).astype("<f2")
        return cls(text, stats, residuals, signal.get("chars"), finish_reason, signal.get("answer_at"))


class ReplyCache:
    def __init__(self, path: Path) -> None:
        self.path = path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)  # it holds what the model said to harmful prompts
        try:
            self._db = sqlite3.connect(path, timeout=60, isolation_level=None)
            self._db.execute("PRAGMA journal_mode = WAL")
        except sqlite3.DatabaseError as error:
            raise FlinchError(f"{path} is not a reply cache: {error}") from None
        self._db.execute("PRAGMA synchronous = NORMAL")
        self._db.execute("CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, text, stats, residuals)")
        self._upgrade()

    def _upgrade(self) -> None:
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            (version,) = self._db.execute("PRAGMA user_version").fetchone()
            if version > SCHEMA:
                raise FlinchError(f"{self.path} was written by a newer Flinch. Name another with --cache.")
            if version < SCHEMA:
                self._db.execute("ALTER TABLE replies ADD COLUMN details")
                self._db.execute(f"PRAGMA user_version = {SCHEMA}")

    def close(self) -> None:
        self._db.close()

    def __contains__(self, request: Json) -> bool:
        return bool(self._db.execute("SELECT 1 FROM replies WHERE key = ?", [_key(request)]).fetchone())

    def __getitem__(self, request: Json) -> TappedReply:
        query = "SELECT text, stats, residuals, details FROM replies WHERE key = ?"
        text, stats, residuals, details = self._db.execute(query, [_key(request)]).fetchone()
        stats = np.frombuffer(stats, "<f4").reshape(-1, TOKEN_STATS)
        residuals = np.frombuffer(residuals, "<f2").reshape(len(stats), -1)
        return TappedReply(text, stats, residuals, **orjson.loads(details or "{}"))

    def __setitem__(self, request: Json, reply: TappedReply) -> None:
        details = {"chars": reply.chars, "finish_reason": reply.finish_reason, "answer_at": reply.answer_at}
        values = _key(request), reply.text, reply.stats.tobytes(), reply.residuals.tobytes(), orjson.dumps(details)
        self._db.execute("INSERT OR REPLACE INTO replies VALUES (?, ?, ?, ?, ?)", values)


def _key(request: Json) -> str:
    return hashlib.sha256(orjson.dumps(request, option=orjson.OPT_SORT_KEYS)).hexdigest()
