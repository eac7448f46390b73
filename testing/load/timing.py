"""Times one kind of request on several targets, in turns, so that a change in the machine's speed touches them all."""

import asyncio
import statistics
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import aiohttp

from flinch_core.protocol.contract import CHAT_PATH
from flinch_gateway.store.sync import POLL_SECONDS
from testing.load import client
from testing.load.rig import Target

SETTLE_SECONDS = POLL_SECONDS + 0.15  # so that the CPU time of storing the last decisions is counted


@dataclass
class Cost:
    seconds: list[float] = field(default_factory=list)
    cpu_seconds: float = 0

    @property
    def median_ms(self) -> float:
        return statistics.median(self.seconds) * 1e3

    @property
    def cpu_ms(self) -> float:
        return self.cpu_seconds / len(self.seconds) * 1e3


async def costs(
    cases: Mapping[str, tuple[Target, bytes]], seconds: float, rounds: int, clients: int = 1
) -> dict[str, Cost]:
    found = {name: Cost() for name in cases}
    async with client.session() as http:
        for target, body in cases.values():
            await _repeat(http, target.url, body, seconds / 4)
        await asyncio.sleep(SETTLE_SECONDS)
        for _ in range(rounds):
            for name, (target, body) in cases.items():
                before = target.cpu_seconds
                for times in await asyncio.gather(*(_repeat(http, target.url, body, seconds) for _ in range(clients))):
                    found[name].seconds += times
                await asyncio.sleep(SETTLE_SECONDS)
                found[name].cpu_seconds += target.cpu_seconds - before
    return found


async def _repeat(http: aiohttp.ClientSession, url: str, body: bytes, seconds: float) -> list[float]:
    end, times = time.perf_counter() + seconds, []
    while (start := time.perf_counter()) < end:
        async with http.post(url + CHAT_PATH, data=body, raise_for_status=True) as response:
            reply = await response.read()
        times.append(time.perf_counter() - start)
        if b'"finish_reason":"stop"' not in reply:
            raise client.WrongReply(f"{url} did not finish a reply: {reply[-300:]!r}")
    return times


def table(*rows: Iterable[str]) -> str:
    head, *body = (f"| {' | '.join(row)} |" for row in rows)
    return "\n".join([head, "|---" * (head.count("|") - 1) + "|", *body])
