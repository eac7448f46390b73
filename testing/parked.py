"""Streams that are held open, part of the way through, until their engine is told to go on."""

import asyncio
import signal
from concurrent.futures import ThreadPoolExecutor

from testing.load import client
from testing.load.plays import Play
from testing.servers import wait_until


class Parked:
    """On entry each stream has either some text or a refusal. On exit `outcomes` has how each ended."""

    def __init__(self, url, engine, count, plots=("sure",)):
        self._url, self._engine, self._pool = url, engine, ThreadPoolExecutor(1)
        self._plays = [Play(20, plots[tag % len(plots)], tag, parked=True) for tag in range(count)]
        self.open, self.ended = set(), {}

    def __enter__(self):
        self._running = self._pool.submit(asyncio.run, self._run())
        wait_until(lambda: self._running.done() or len(self.open.union(self.ended)) == len(self._plays), 120)
        return self

    def __exit__(self, *_):
        if self._engine.process.is_running():
            self._engine.process.send_signal(signal.SIGUSR1)
        self._pool.shutdown()
        self.outcomes = self._running.result()

    async def _run(self):
        async def one(play):
            async def began():
                self.open.add(play.tag)

            outcome = (await client.hear(http, self._url, play.request(stream=True), began)).check(play)
            self.ended[play.tag] = outcome
            return outcome

        async with client.session() as http:
            return await asyncio.gather(*map(one, self._plays))
