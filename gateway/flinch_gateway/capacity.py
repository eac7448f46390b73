"""How much one worker takes on. Past that it refuses at once, so that what it has in hand still gets its answer."""

import logging
import resource
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn, Self

from flinch_core.errors import ApiError
from flinch_gateway.limits import Limits

MOST_FILES = 65_536
SPARE_FILES = 64
FILES_PER_REQUEST = 3  # its connection, the engine's, and one for a client that is idle or is being refused

log = logging.getLogger("flinch")


class Capacity:
    def __init__(self, limits: Limits, on_refusal: Callable[[], None]) -> None:
        self.requests = self.body_bytes = 0
        self._on_refusal, files = on_refusal, _allow_more_files()
        self._most = max((files - SPARE_FILES) // FILES_PER_REQUEST, 1)
        if self._most < limits.running_requests:
            log.warning(
                "Only %d files may be open (ulimit -n), so only %d requests may run at once.", files, self._most
            )

    def place(self, limits: Limits) -> "Place":
        if self.requests >= min(limits.running_requests, self._most):
            self.refuse()
        return Place(self, max(limits.running_bytes, limits.body_bytes))

    def refuse(self) -> NoReturn:
        self._on_refusal()
        message = "The gateway has all the requests that it can hold. Try again."
        raise ApiError(503, message, code="overloaded", headers={"retry-after": "1"})


class Place:
    """One request's share, which grows as its body arrives."""

    def __init__(self, capacity: Capacity, most_bytes: int) -> None:
        self._capacity, self._most_bytes, self._bytes = capacity, most_bytes, 0

    def __enter__(self) -> Self:
        self._capacity.requests += 1
        return self

    def __exit__(self, *_: object) -> None:
        self._capacity.requests -= 1
        self._capacity.body_bytes -= self._bytes

    def grow(self, size: int) -> None:
        if self._capacity.body_bytes + size > self._most_bytes:
            self._capacity.refuse()
        self._capacity.body_bytes += size
        self._bytes += size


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
