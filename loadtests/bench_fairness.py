"""One key does its worst, within the limits and past them, while another key's streams are timed.

It fails if one of those streams pauses for over 100 ms or is refused, or if the gateway passes 1 GiB. Linux only.
"""

import argparse
import asyncio
import itertools
import json
import os
import re
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from multiprocessing import get_context
from pathlib import Path

import aiohttp
import psutil
import uvloop

from flinch_gateway.auth.keys import digest
from loadtests import greedy
from testing.load import client, rig
from testing.load.plays import MODEL, Play
from testing.servers import wait_until

MEMORY_CAP = 2**30
LONGEST_PAUSE_MS = 100
STREAMS = 8
TOKEN_SECONDS = 0.01
CONFIG = {"keys": {"polite": {"sha256": digest(rig.KEY)}, "greedy": {"sha256": digest(greedy.KEY)}}}
CONTEXT = [{"role": "user", "content": "word " * 20_000}]


class Streams:
    """Those of the polite key. Every other one has a prompt of 100,000 characters."""

    def __init__(self, url: str) -> None:
        self._url, self.begun = url, 0
        self.outcomes = Counter[str]()
        self.longest_pause = self.longest_start = 0.0

    async def run(self, seconds: float) -> None:
        async def keep_asking() -> None:
            while time.monotonic() < end:
                await self._one(http)

        end = time.monotonic() + seconds
        async with client.session() as http:
            await asyncio.gather(*(keep_asking() for _ in range(STREAMS)))

    async def _one(self, http: aiohttp.ClientSession) -> None:
        async def on_text() -> None:
            times.append(time.perf_counter())

        self.begun += 1
        tag, times = self.begun, [time.perf_counter()]
        play = Play(tokens=60 + tag % 40, tag=tag, pause=TOKEN_SECONDS)
        heard = await client.hear(http, self._url, play.request(True, CONTEXT if tag % 2 else None), on_text)
        self.outcomes[outcome := heard.check(play)] += 1
        if waits := [later - earlier for earlier, later in itertools.pairwise(times)]:
            self.longest_start = max(self.longest_start, waits[0])
            self.longest_pause = max([self.longest_pause, *waits[1:]])
        if outcome != "pass":
            await asyncio.sleep(0.1)


class MemoryCap:
    """Kills a process whose resident memory has passed the cap, as a container's limit would, but needs no root."""

    def __init__(self, process: psutil.Process) -> None:
        self._process, self.peak = process, 0

    async def enforce(self) -> None:
        status = Path(f"/proc/{self._process.pid}/status")
        # The kernel keeps the peak, so none is missed between two looks.
        while found := re.search(r"VmHWM:\s+(\d+) kB", status.read_text()):
            self.peak = int(found[1]) * 1024
            if self.peak > MEMORY_CAP:
                self._process.kill()
                return
            await asyncio.sleep(0.05)


async def measure(gateway: rig.Target, seconds: float) -> tuple[Streams, Streams, Counter[str], int]:
    alone, beside, cap = Streams(gateway.url), Streams(gateway.url), MemoryCap(gateway.process)
    enforcing = asyncio.create_task(cap.enforce())
    loop = asyncio.get_running_loop()
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:  # so that sending does not delay the clients that time
        await loop.run_in_executor(pool, greedy.prepare)
        await alone.run(3)
        sending = loop.run_in_executor(pool, greedy.run, gateway.url, seconds)
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds + 10):
                await beside.run(seconds)
        answers = await sending
    enforcing.cancel()
    return alone, beside, answers, cap.peak


def run(seconds: float) -> None:
    # Each key has its own engine, so that a pause is the gateway's.
    with (
        rig.engine() as one,
        rig.engine(model=greedy.MODEL) as other,
        rig.gateway(one.url, other.url, config=CONFIG) as gateway,
    ):
        wait_until(lambda: all(gateway.answers(f"/readyz?model={model}") for model in (MODEL, greedy.MODEL)))
        alone, beside, answers, peak = uvloop.run(measure(gateway.target, seconds))
    passed = beside.outcomes["pass"]
    figures = {
        "longest_pause_ms": round(beside.longest_pause * 1e3),
        "longest_pause_alone_ms": round(alone.longest_pause * 1e3),
        "longest_first_text_ms": round(beside.longest_start * 1e3),
        "streams": passed,
        "streams_refused_or_cut": beside.begun - passed,
        "peak_memory_mib": peak >> 20,
        "killed": peak > MEMORY_CAP,
    }
    for kind, count in sorted(answers.items()):
        print(f"{kind}: {count}")
    print(f"{rig.machine()}; load {os.getloadavg()[0]:.1f}.\n{json.dumps(figures)}")
    sys.exit(figures["longest_pause_ms"] > LONGEST_PAUSE_MS or passed < beside.begun or peak > MEMORY_CAP)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=30)
    run(**vars(parser.parse_args()))
