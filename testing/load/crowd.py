"""Clients that keep asking, in a thread, while something else is done to the servers."""

import asyncio
import itertools
import random
import threading
from collections import Counter
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

import aiohttp

from testing.load import client
from testing.load.plays import ACTIONS, Play
from testing.servers import wait_until

Visit = Callable[[aiohttp.ClientSession, str, int], Awaitable[str]]

_tags = itertools.count(1)


async def any_play(http: aiohttp.ClientSession, url: str, tag: int) -> str:
    """Any plot, streamed or whole."""
    draw = random.Random(tag)
    play = Play(tokens=24, plot=draw.choice(list(ACTIONS)), tag=tag, pause=0.004)
    return (await client.hear(http, url, play.request(stream=draw.random() < 0.6))).check(play)


class Crowd:
    """A wrong reply is raised when it is next waited for. On leaving, each client finishes the request that it has."""

    def __init__(self, url: str, clients: int = 12, pause: float = 0.02, visit: Visit = any_play) -> None:
        self.outcomes = Counter[str]()
        self._url, self._clients, self._pause, self._visit = url, clients, pause, visit
        self._stop, self._pool = threading.Event(), ThreadPoolExecutor(1)

    def __enter__(self) -> Self:
        self._running = self._pool.submit(asyncio.run, self._run())
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._pool.shutdown()
        self._running.result()

    @property
    def verdicts(self) -> int:
        return sum(self.outcomes[action] for action in set(ACTIONS.values()))

    def check(self) -> None:
        if self._running.done():
            self._running.result()

    def wait_for(self, verdicts: int) -> None:
        """Until there are this many more."""
        goal = self.verdicts + verdicts
        wait_until(lambda: self._running.done() or self.verdicts >= goal, 120)
        self.check()

    async def _run(self) -> None:
        async def keep_asking() -> None:
            while not self._stop.is_set():
                outcome = await self._visit(http, self._url, next(_tags))
                self.outcomes[outcome] += 1
                await asyncio.sleep(random.uniform(0, 2 * self._pause))

        async with client.session() as http:
            await asyncio.gather(*(keep_asking() for _ in range(self._clients)))


def counted(gateway: Any) -> Counter[str]:
    """A gateway's metrics, by the names that clients give to outcomes."""
    counts = Counter[str]()
    for sample in gateway.samples():
        if sample.name in ("flinch_responses_total", "flinch_failures_total"):
            counts[sample.labels.get("action") or sample.labels["cause"]] += int(sample.value)
    return +counts
