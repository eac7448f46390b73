"""Each key's use of its limits. It outlives a reload, and all the workers of a gateway share it."""

import fcntl
import hashlib
import math
import mmap
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from flinch_core.errors import ApiError
from flinch_gateway.auth.keys import Caller

# A key's tally is an array of doubles: its requests, which drain at its rate; when those were last drained; and for
# each worker, the generations that it has running.
_USED, _AT, _RUNNING = range(3)
_DOUBLE = 8
_EACH_COUNTS = "Each generation counts as a request."


class RateLimiter:
    def __init__(self, shared: str | None, workers: int, worker: int) -> None:
        """With several workers, each tally is a file under `shared`, and a lock on that folder guards them all."""
        self._shared, self._size, self._own = shared, (_RUNNING + workers) * _DOUBLE, _RUNNING + worker
        self._lock = os.open(shared, os.O_RDONLY) if shared else None
        self._tallies: dict[str | None, memoryview[float]] = {}
        for file in Path(shared).glob("*.key") if shared else ():
            self._mapped(file)[self._own] = 0  # an earlier worker with this number died, and its requests with it

    @contextmanager
    def admitted(self, caller: Caller) -> Iterator[None]:
        with self._locked(caller) as tally:
            _check_running(caller, sum(tally[_RUNNING:]), 1)
            _spend(caller, tally, 1, on_credit=False)
            tally[self._own] += 1
        try:
            yield
        finally:
            tally[self._own] -= 1  # no other worker writes here

    @contextmanager
    def widened(self, caller: Caller, at_once: int, in_all: int) -> Iterator[None]:
        """Count a request that was admitted as one as all of its generations, or refuse it.

        One that is wider than a limit needs the whole of that limit to be free, and still counts in full.
        """
        with self._locked(caller) as tally:
            _spend(caller, tally, -1, on_credit=True)  # so that Retry-After is the wait for all of them
            _check_running(caller, sum(tally[_RUNNING:]) - 1, at_once)
            _spend(caller, tally, in_all, on_credit=False)
            tally[self._own] += at_once - 1
        try:
            yield
        finally:
            tally[self._own] -= at_once - 1

    def spend(self, caller: Caller, requests: int, on_credit: bool = False) -> None:
        """What is spent on credit is never refused, and delays the key's next request."""
        with self._locked(caller) as tally:
            _spend(caller, tally, requests, on_credit)

    @contextmanager
    def _locked(self, caller: Caller) -> Iterator["memoryview[float]"]:
        if (tally := self._tallies.get(caller.name)) is None:
            tally = self._tallies[caller.name] = self._new(caller.name)
        if self._lock is None:
            yield tally
            return
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        try:
            yield tally
        finally:
            fcntl.flock(self._lock, fcntl.LOCK_UN)

    def _new(self, name: str | None) -> "memoryview[float]":
        if not self._shared:
            return memoryview(bytearray(self._size)).cast("d")
        return self._mapped(Path(self._shared, f"{hashlib.sha256(ascii(name).encode()).hexdigest()}.key"))

    def _mapped(self, path: Path) -> "memoryview[float]":
        with path.open("a+b") as file:
            file.truncate(self._size)
            return memoryview(mmap.mmap(file.fileno(), self._size)).cast("d")


def _check_running(caller: Caller, running: float, more: int) -> None:
    if caller.key and (most := caller.key.max_concurrent) and running + min(more, most) > most:
        raise _too_many(f"This key may have {most} requests running at once. {_EACH_COUNTS}", 1)


def _spend(caller: Caller, tally: "memoryview[float]", requests: int, on_credit: bool) -> None:
    if caller.key and (rate := caller.key.requests_per_minute):
        now = time.monotonic()  # one clock for all the processes of a machine
        tally[_USED], tally[_AT] = max(tally[_USED] - (now - tally[_AT]) * rate / 60, 0), now
        if (excess := tally[_USED] + min(requests, rate) - rate) > 0 and not on_credit:
            raise _too_many(f"This key may make {rate} requests a minute. {_EACH_COUNTS}", excess * 60 / rate)
        tally[_USED] += requests


def _too_many(message: str, seconds: float) -> ApiError:
    return ApiError(429, message, code="rate_limit_exceeded", headers={"retry-after": str(math.ceil(seconds))})
