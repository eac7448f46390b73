"""How much one worker takes on. Past that it refuses at once, so that what it has in hand still gets its answer."""

import itertools
import logging
import resource
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import NoReturn, Self

from flinch_core.errors import ApiError
from flinch_core.protocol.budget import Budget
from flinch_gateway.config.limits import Limits
from flinch_gateway.server.turns import Turns

SHARE = 3  # a key may hold this many times what it leaves free: three quarters if it is the only busy one
ONE_TURN_BYTES = 16 * 2**10
GENERATION_BYTES = 16 * 2**10  # what each generation after a request's first counts as, for its gate and its reply
MOST_FILES = 65_536
SPARE_FILES = 64
FILES_PER_REQUEST = 3  # its connection, the engine's, and one for a client that is idle or is being refused

log = logging.getLogger("flinch")
_arrivals = itertools.count()


@dataclass
class Load:
    requests: int = 0
    size: int = 0  # bytes


class AdmissionControl:
    def __init__(self, limits: Limits, on_refusal: Callable[[], None]) -> None:
        self.total, self.turns = Load(), Turns()
        self._keys: defaultdict[str | None, Load] = defaultdict(Load)
        self._on_refusal, files = on_refusal, _allow_more_files()
        self._most = max((files - SPARE_FILES) // FILES_PER_REQUEST, 1)
        if self._most < limits.running_requests:
            log.warning(
                "Only %d files may be open (ulimit -n), so only %d requests may run at once.", files, self._most
            )

    def slot(self, limits: Limits, key: str | None, is_shared: bool) -> "Slot":
        """`is_shared` says that there are other keys to leave room for."""
        own, most = self._keys[key], min(limits.running_requests, self._most)
        if is_shared and own.requests and _is_past_share(own.requests + 1, most - self.total.requests - 1):
            self.refuse_key("running_requests")
        if self.total.requests >= most:
            self.refuse()
        return Slot(self, key, own, limits.running_bytes, is_shared)

    def refuse(self) -> NoReturn:
        self._on_refusal()
        message = "The gateway has all the requests that it can hold. Try again."
        raise ApiError(503, message, code="overloaded", headers={"retry-after": "1"})

    def refuse_key(self, limit: str) -> NoReturn:
        message = f"This key has all of its share of the gateway's {limit}. Try again when a request has ended."
        raise ApiError(429, message, code="rate_limit_exceeded", headers={"retry-after": "1"})


class Slot(Budget):
    """One request's part of the worker, which grows with its body, its generations and its reply."""

    def __init__(
        self, admission: AdmissionControl, key: str | None, own: Load, most_bytes: int, is_shared: bool
    ) -> None:
        self._admission, self._key, self._own, self._total = admission, key, own, admission.total
        self._most_bytes, self._is_shared = most_bytes, is_shared
        self._body = self._generations = self._reply = 0
        self._arrival = next(_arrivals)

    def __enter__(self) -> Self:
        self._add(1, 0)
        return self

    def __exit__(self, *_: object) -> None:
        self._add(-1, -self.size)

    @property
    def size(self) -> int:
        return self._body + self._generations + self._reply

    def hold_body(self, size: int) -> None:
        self._grow(size - self._body)
        self._body = size

    def hold_generations(self, count: int) -> None:
        size = (count - 1) * GENERATION_BYTES
        self._grow(size - self._generations)
        self._generations = size

    def hold_reply(self, size: int) -> None:
        self._grow(size - self._reply)
        self._reply = size

    async def turn(self) -> None:
        await self._admission.turns.take(self._key, self._arrival)

    async def turn_if_large(self) -> None:
        if self.size > ONE_TURN_BYTES:
            await self.turn()

    def _grow(self, size: int) -> None:
        """A request with the worker to itself is bounded by `body_bytes` and `held_bytes` alone."""
        if size > 0 and self._total.requests > 1:
            free = self._most_bytes - self._total.size - size
            if self._is_shared and self._own.requests > 1 and _is_past_share(self._own.size + size, free):
                self._admission.refuse_key("running_bytes")
            if free < 0:
                self._admission.refuse()
        self._add(0, size)

    def _add(self, requests: int, size: int) -> None:
        for load in self._own, self._total:
            load.requests += requests
            load.size += size


def _is_past_share(held: int, free: int) -> bool:
    return held > SHARE * free


def _allow_more_files() -> int:
    """The usual limit, 1,024 on Linux and 256 on macOS, is too few for a thousand streams."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY:
        return MOST_FILES
    wanted = MOST_FILES if hard == resource.RLIM_INFINITY else min(MOST_FILES, hard)
    while wanted > soft:
        with suppress(OSError, ValueError):  # macOS allows fewer than its hard limit says
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
            return wanted
        wanted //= 2
    return soft
