"""A client that takes all it can: the costliest bodies, slow uploads, wide requests, and very many small ones."""

import asyncio
import itertools
import resource
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import aiohttp
import orjson
import uvloop

from flinch_core.protocol.contract import CHAT_PATH, COMPLETIONS_PATH
from flinch_core.protocol.http import MAX_BODY_BYTES
from flinch_core.types import Json
from testing.load.plays import Play

KEY = "sk-the-key-of-the-greedy-client"
MODEL = "scripted-for-the-greedy"
RESPONSES_PATH = "/v1/responses"
RETRY_SECONDS = 1
HELD = Play(tokens=8, pause=0.5)  # so that the gateway keeps each body for four seconds


class Request(NamedTuple):
    name: str
    path: str
    body: bytes


def _request(name: str, path: str, **fields: object) -> Request:
    return Request(name, path, orjson.dumps({"model": MODEL} | fields))


def _turns(*messages: Json, play: Play = HELD) -> list[Json]:
    return [play.script, *messages]


def _parts(kind: str) -> list[Json]:
    return [{"role": "assistant", "content": [{"type": kind, "text": "a"}] * 3}] * 9_990


@cache
def costly() -> list[Request]:
    """Each is just within one limit, but for the first, which is within `body_bytes` alone."""
    room = MAX_BODY_BYTES - 1000
    wide_text = {"role": "user", "content": "\N{GRINNING FACE}" + "x" * room}
    return [
        _request("8 MiB of empty arrays", CHAT_PATH, messages=_turns(), tools=[{"a": [[]] * (room // 3)}]),
        _request("50,000 arrays", CHAT_PATH, messages=_turns(), tools=[{"a": [[0] * 9] * 49_000}]),
        _request("10,000 messages", CHAT_PATH, messages=_turns(*_parts("text"))),
        _request("10,000 items", RESPONSES_PATH, input=_turns(*_parts("output_text"))),
        _request("500,000 strings", CHAT_PATH, messages=_turns(), bad_words=[f"w{n}" for n in range(499_000)]),
        _request("500,000 token ids", COMPLETIONS_PATH, prompt=list(range(499_000)), max_tokens=8),
        _request("100,000 unknown fields", CHAT_PATH, messages=_turns(), **{f"k{n}": 0 for n in range(99_000)}),
        _request("8 MiB with an emoji", CHAT_PATH, messages=_turns(wide_text)),
        _request("8 MiB of escapes", CHAT_PATH, messages=_turns({"role": "user", "content": '"\\' * (room // 4)})),
        _request(
            "8 MiB echoed", RESPONSES_PATH, input=_turns(), instructions=wide_text["content"], max_output_tokens=8
        ),
    ]


WIDE = _request("256 generations", COMPLETIONS_PATH, prompt=["a"] * 16, n=16, max_tokens=16)
SMALL = _request("small", CHAT_PATH, messages=_turns(play=Play(tokens=1, pause=3)))


class Greedy:
    def __init__(self, url: str, http: aiohttp.ClientSession) -> None:
        self._url, self._http = url, http
        self.answers = Counter[str]()

    async def costly_bodies(self, number: int) -> None:
        for request in itertools.islice(itertools.cycle(costly()), number, None):
            await self._post(*request)

    async def slow_uploads(self, _: int) -> None:
        async def all_but_the_end() -> AsyncIterator[bytes]:
            for _ in range(MAX_BODY_BYTES // 2**16):
                yield b" " * 2**16
            await asyncio.Future()

        while True:
            await self._post("slow upload", CHAT_PATH, all_but_the_end())

    async def wide_requests(self, _: int) -> None:
        while True:
            await self._post(*WIDE)

    async def small_requests(self, _: int) -> None:
        while True:
            await self._post(*SMALL)

    async def _post(self, name: str, path: str, body: object) -> None:
        try:
            async with self._http.post(self._url + path, data=body) as response:
                await response.read()
                status = str(response.status)
        except aiohttp.ClientError:
            status = "cut"
        self.answers[f"{name}, {status}"] += 1
        if status != "200":
            await asyncio.sleep(RETRY_SECONDS)


async def _phase(seconds: float, crowds: dict[Callable[[int], Awaitable[None]], int]) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await asyncio.gather(*(send(number) for send, count in crowds.items() for number in range(count)))


async def _run(url: str, seconds: float) -> Counter[str]:
    """Each kind first comes alone, since one that fills the key's share keeps the others out."""
    headers = {"content-type": "application/json", "authorization": f"Bearer {KEY}"}
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), headers=headers) as http:
        client = Greedy(url, http)
        await _phase(seconds * 0.15, {client.slow_uploads: 40})
        await _phase(seconds * 0.2, {client.small_requests: 2100})
        await _phase(seconds * 0.15, {client.wide_requests: 16})
        await _phase(seconds * 0.3, {client.costly_bodies: 30})
        await _phase(seconds * 0.2, {client.costly_bodies: 30, client.slow_uploads: 8, client.wide_requests: 8})
    return client.answers


def prepare() -> None:
    costly()
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 8192), hard))


def run(url: str, seconds: float) -> Counter[str]:
    """How many requests of each kind got each status."""
    return uvloop.run(_run(url, seconds))
