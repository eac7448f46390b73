"""Shares the event loop between running streams and the work that a request can make long, such as parsing it."""

import asyncio
import heapq
import time

SLICE_SECONDS = 0.01  # of CPU time, or a busy machine would get little done between the rests
REST_SECONDS = 0.001
RESTS = 4  # a chunk needs several iterations of the loop to get from the engine to its client
MOST_REQUESTS = 64  # of one key in one slice, since a step can also set off work that comes after the slice


class _Slice:
    def __init__(self) -> None:
        self._earliest_end = time.monotonic() + SLICE_SECONDS
        self._cpu_end = time.thread_time() + SLICE_SECONDS

    def is_used_up(self) -> bool:
        """Reading CPU time is a system call. It cannot run ahead of the clock, so most slices need only the clock."""
        return time.monotonic() > self._earliest_end and time.thread_time() > self._cpu_end


class Turns:
    """Such work runs in slices, and once a slice is used up the rest waits.

    The key that was served longest ago goes first, and of its requests the oldest, so that few are half done at once.
    """

    def __init__(self) -> None:
        self._slice: _Slice | None = None
        self._is_watched = False
        self._waiting: dict[str | None, list[tuple[int, int, asyncio.Future[None]]]] = {}
        self._served: dict[str | None, float] = {}
        self._in_slice: dict[str | None, set[int]] = {}

    async def take(self, key: str | None, arrival: int) -> None:
        """Await it before each step. It returns at once unless the loop is busy. `arrival` numbers the request."""
        if (queue := self._waiting.get(key)) and queue[0][0] < arrival:
            await self._wait(key, arrival)
        while not self._starts_now(key, arrival):
            await self._wait(key, arrival)

    def _starts_now(self, key: str | None, arrival: int) -> bool:
        if self._slice is None:
            self._slice = _Slice()
            self._watch()
        elif self._slice.is_used_up():
            return False
        in_slice = self._in_slice.setdefault(key, set())
        if len(in_slice) >= MOST_REQUESTS and arrival not in in_slice:
            return False
        in_slice.add(arrival)
        self._served[key] = time.monotonic()
        return True

    async def _wait(self, key: str | None, arrival: int) -> None:
        turn: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        heapq.heappush(self._waiting.setdefault(key, []), (arrival, id(turn), turn))
        await turn

    def _watch(self) -> None:
        if not self._is_watched:
            self._is_watched = True
            asyncio.get_running_loop().call_soon(self._end_slice)

    def _end_slice(self) -> None:
        self._rest(RESTS if self._slice and self._slice.is_used_up() else 0)

    def _rest(self, times: int) -> None:
        if times:
            asyncio.get_running_loop().call_later(REST_SECONDS, self._rest, times - 1)
            return
        self._slice, self._is_watched = None, False
        self._in_slice.clear()
        if self._waiting:
            for key in sorted(self._waiting, key=lambda key: self._served.get(key, 0)):
                self._wake(key)
            self._watch()

    def _wake(self, key: str | None) -> None:
        queue = self._waiting[key]
        for _ in range(min(len(queue), MOST_REQUESTS)):
            if not (turn := heapq.heappop(queue)[-1]).cancelled():
                turn.set_result(None)
        if not queue:
            del self._waiting[key]
