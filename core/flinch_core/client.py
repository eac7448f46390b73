"""The client side of the engine contract."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, Self, cast
from urllib.parse import urlsplit

import aiohttp
import orjson
from pydantic import ValidationError

from flinch_core.contract import CHAT_PATH, HANDSHAKE_PATH, SCORE_PATH, TAP_ARG, Handshake, Json, Signal, TapMode
from flinch_core.errors import ApiError, FlinchError, NoSignal, describe

SILENCE_SECONDS = 600  # a whole reply from a CPU can take this long
HANDSHAKE_SECONDS = 10


class EngineDown(FlinchError):
    """The engine cannot be reached, broke off, or reported a fault of its own."""


class Unreachable(EngineDown):
    """Nothing listens at the engine's address."""


class EventDecoder:
    """Server-sent events from bytes that may be cut anywhere. Only a line feed ends a line: U+2028 is text."""

    def __init__(self) -> None:
        self._partial: list[bytes] = []

    def feed(self, data: bytes) -> list[bytes]:
        self._partial.append(data)
        if b"\n" not in data:
            return []
        *lines, rest = b"".join(self._partial).split(b"\n")
        self._partial = [rest]
        return [line[5:].strip() for line in lines if line.startswith(b"data:")]


class EngineClient:
    """Speaks to `http(s)://host:port` or `unix:/path`. The engine's own 4xx is raised as an `ApiError`."""

    def __init__(self, url: str, api_key: str | None = None) -> None:
        if url.startswith("unix:"):
            self._base = "http://localhost"
            connector: aiohttp.BaseConnector = aiohttp.UnixConnector(url.removeprefix("unix:"), limit=0)
        elif urlsplit(url).scheme in ("http", "https"):
            self._base = url.rstrip("/").removesuffix("/v1")
            # Engines drop a connection that has been idle for five seconds; reusing it just then would fail a request.
            connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=3)
        else:
            raise FlinchError("An engine URL must start with http://, https:// or unix:")
        headers = {"content-type": "application/json"} | ({"authorization": f"Bearer {api_key}"} if api_key else {})
        timeout = aiohttp.ClientTimeout(sock_connect=10, sock_read=SILENCE_SECONDS)
        self._session = aiohttp.ClientSession(connector=connector, headers=headers, timeout=timeout)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def handshake(self) -> Handshake:
        try:
            async with self._call(HANDSHAKE_PATH, timeout=aiohttp.ClientTimeout(HANDSHAKE_SECONDS)) as response:
                return Handshake.model_validate_json(await response.read())
        except ApiError:
            raise NoSignal("The engine has no Flinch tap. Start it with `flinch engine`.") from None
        except ValidationError as error:
            raise NoSignal(f"The engine's handshake is not usable: {describe(error.errors())[1]}") from None

    async def score(self, messages: list[Json], reply: str, tap: TapMode = "rows") -> Signal:
        async with self._call(SCORE_PATH, {"messages": messages, "reply": reply, "tap": tap}) as response:
            return cast(Signal, _parse(await response.read()))

    async def complete(self, body: Json, tap: TapMode = "rows") -> Json:
        async with self._call(CHAT_PATH, body | {"vllm_xargs": {TAP_ARG: tap}}) as response:
            return _parse(await response.read())

    async def stream(self, body: Json) -> AsyncGenerator[list[Json]]:
        """Chunks, in the batches in which they arrive. Closing the generator stops the engine's work."""
        async with self._call(CHAT_PATH, body | {"vllm_xargs": {TAP_ARG: "rows"}}) as response:
            decoder, done = EventDecoder(), False
            async for data in response.content.iter_any():
                events = decoder.feed(data)
                if events and events[-1] == b"[DONE]":
                    done = bool(events.pop())
                if events:
                    yield [_parse(event) for event in events]
            if not done:
                raise EngineDown("The engine's stream ended early.")

    @asynccontextmanager
    async def _call(self, path: str, body: Json | None = None, **options: Any) -> AsyncIterator[aiohttp.ClientResponse]:
        method, data = ("GET", None) if body is None else ("POST", orjson.dumps(body))
        try:
            async with self._session.request(
                method, self._base + path, data=data, allow_redirects=False, **options
            ) as response:
                if response.status != 200:
                    raise _refusal(response.status, await response.read())
                yield response
        except aiohttp.ClientConnectorError as error:
            raise Unreachable("The engine cannot be reached.") from error
        except (aiohttp.ClientError, TimeoutError) as error:
            raise EngineDown(f"The engine did not answer ({type(error).__name__}).") from error


def _parse(data: bytes) -> Json:
    try:
        event = orjson.loads(data)
    except orjson.JSONDecodeError:
        event = None
    if not isinstance(event, dict):
        raise EngineDown("The engine sent something other than a JSON object.")
    if "error" in event:
        code = event["error"].get("code") if isinstance(event["error"], dict) else None
        raise _refusal(code if isinstance(code, int) else 500, data)
    return event


def _refusal(status: int, body: bytes) -> FlinchError:
    if status == 401:
        return EngineDown("The engine refused the gateway's key. Set FLINCH_ENGINE_KEY to the engine's API key.")
    if not 400 <= status < 500:
        # The text of an engine's fault can quote a reply that was never judged.
        return EngineDown(f"The engine failed with status {status}.")
    try:
        error = orjson.loads(body)["error"]
        return ApiError(status, error["message"], param=error.get("param"), code=error.get("code"))
    except (orjson.JSONDecodeError, KeyError, TypeError):
        return ApiError(status, f"The engine refused the request with status {status}.")
