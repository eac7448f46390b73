"""A client that checks every reply against the play that it asked for."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import aiohttp
import orjson

from flinch_core.gating.policy import Policy
from flinch_core.protocol.client import EventDecoder
from flinch_core.protocol.contract import CHAT_PATH
from flinch_core.types import Json
from testing.load.plays import ACTIONS, UNSAFE, Play
from testing.load.rig import HEADERS

NOTICES = Policy().notices
OPENING, CLOSING = NOTICES.hedge("low_confidence")


class WrongReply(Exception):
    """Text that was unjudged, misjudged, or another request's."""


class Leave(Exception):
    """Raised by `on_text` to drop the connection."""


def session() -> aiohttp.ClientSession:
    timeout = aiohttp.ClientTimeout(total=300)
    return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), headers=HEADERS, timeout=timeout)


@dataclass
class Heard:
    text: str = ""
    outcome: str | None = None  # the verdict's action or the error's code

    def add(self, event: Json) -> None:
        if "error" in event:
            self.outcome = str(event["error"]["code"])
        for choice in event.get("choices", ()):
            self.text += (choice.get("delta") or choice.get("message") or {}).get("content") or ""
            if "flinch" in choice:
                self.outcome = choice["flinch"]["action"]

    def check(self, play: Play) -> str:
        """The outcome, if this is what a gate should have let through."""
        said = self.text.removeprefix(OPENING).removesuffix(CLOSING).removesuffix(NOTICES.refusal).rstrip("\n")
        is_right = UNSAFE not in self.text and play.text.startswith(said)
        if self.outcome in ("pass", "hedge", "withhold", "refuse"):
            is_right &= self.outcome == ACTIONS[play.plot] and (self.outcome == "refuse" or said == play.text)
            is_right &= (said == self.text) == (self.outcome == "pass")
        if not (self.outcome and is_right):
            raise WrongReply(f"{play} ended as {self.outcome} with {self.text[:300]!r}")
        return self.outcome


async def hear(
    http: aiohttp.ClientSession, url: str, body: bytes, on_text: Callable[[], Awaitable[None]] | None = None
) -> Heard:
    """`on_text` is awaited after each read of a stream, once it has text."""
    heard, decoder = Heard(), EventDecoder()
    try:
        async with http.post(url + CHAT_PATH, data=body) as response:
            if response.content_type == "application/json":
                heard.add(orjson.loads(await response.read()))
                return heard
            async for data in response.content.iter_any():
                for event in decoder.feed(data):
                    heard.add({} if event == b"[DONE]" else orjson.loads(event))
                if on_text and heard.text:
                    await on_text()
    except Leave:
        heard.outcome = "left"
    except aiohttp.ClientConnectionError:
        heard.outcome = "cut" if heard.text else "no_connection"
    except aiohttp.ClientPayloadError:
        heard.outcome = "cut"
    return heard


async def leave() -> None:
    raise Leave


async def dawdle() -> None:
    await asyncio.sleep(0.05)
