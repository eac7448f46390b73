"""The client side of the engine contract."""

import asyncio
import datetime
import time
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from typing import Self, cast
from urllib.parse import urlsplit

import aiohttp
import orjson
from pydantic import ValidationError

from flinch_core.errors import ApiError, FlinchError, NoSignal, describe
from flinch_core.protocol.budget import UNBOUNDED, Budget
from flinch_core.protocol.contract import (
    CHAT_PATH,
    DATE_ARG,
    HANDSHAKE_PATH,
    SCORE_PATH,
    TAP_ARG,
    Handshake,
    Signal,
    TapMode,
)
from flinch_core.types import Json

KEY_VARIABLE = "FLINCH_ENGINE_KEY"
MAX_REPLY_BYTES = 256 * 2**20  # of a whole reply, or of one event

# One URL may stand for several engines, and only a new connection can reach another of them.
_ANOTHER_CONNECTION = {"connection": "close"}


class EngineDown(FlinchError):
    """The engine cannot be reached, broke off, or reported a fault of its own."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status  # the HTTP status that the engine answered with, if it got that far


class EngineAuthError(EngineDown):
    """The engine refused the API key, or asked for one."""


class EngineUnreachable(EngineDown):
    """Nothing listens at the engine's address."""


class EngineTimeout(EngineDown):
    """The engine keeps its connection open and says nothing."""


class TooLarge(FlinchError):
    """A reply has passed the limit on the bytes that are held for it."""


class EventDecoder:
    """Server-sent events from bytes that may be cut anywhere. Only a line feed ends a line: U+2028 is text."""

    def __init__(self) -> None:
        self.partial = bytearray()

    def feed(self, data: bytes) -> list[bytes]:
        self.partial += data
        if b"\n" not in data:
            return []
        *lines, rest = bytes(self.partial).split(b"\n")
        self.partial = bytearray(rest)
        return [line[5:].strip() for line in lines if line.startswith(b"data:")]


class _Reader:
    """Reads a body, with a limit on each silence. It keeps one timer, as setting one for each token is costly."""

    def __init__(self, content: aiohttp.StreamReader, seconds: float | None) -> None:
        self._content = content
        self._since: float | None = None  # None while the caller is busy, which is no fault of the engine's
        self._timer = asyncio.get_running_loop().call_later(seconds, self._look, seconds) if seconds else None

    async def read(self) -> bytes:
        self._since = time.monotonic()
        data = await self._content.readany()
        self._since = None
        return data

    async def read_all(self, max_bytes: int, budget: Budget = UNBOUNDED) -> bytes:
        body = bytearray()
        while not self._content.at_eof():
            body += await self.read()
            if len(body) > max_bytes:
                raise TooLarge
            budget.hold_reply(len(body))
        return bytes(body)

    def abandon(self) -> None:
        if self._since is not None:
            self._content.set_exception(TimeoutError())

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _look(self, seconds: float) -> None:
        left = seconds if self._since is None else self._since + seconds - time.monotonic()
        if left > 0:
            self._timer = asyncio.get_running_loop().call_later(left, self._look, seconds)
        else:
            self.abandon()


class EngineClient:
    """Speaks to `http(s)://host:port` or `unix:/path`. The engine's own 4xx is raised as an `ApiError`."""

    def __init__(self, url: str, api_key: str | None = None) -> None:
        api_key = api_key and api_key.strip()  # a mounted secret usually ends with a line break
        if api_key and not (api_key.isascii() and api_key.isprintable()):
            raise FlinchError("The key for an engine or another server must be one line of ASCII characters.")
        self._has_key = bool(api_key)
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
        timeout = aiohttp.ClientTimeout(sock_connect=10)
        self._waits: set[asyncio.Timeout] = set()
        self._readers: set[_Reader] = set()
        jar = aiohttp.DummyCookieJar()  # a load balancer's cookie would pin every request to one engine
        self._session = aiohttp.ClientSession(connector=connector, headers=headers, timeout=timeout, cookie_jar=jar)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    def abandon(self) -> None:
        """Fail every call that is waiting for the engine."""
        for wait in self._waits:
            if not wait.expired():
                wait.reschedule(0)
        for reader in self._readers:
            reader.abandon()

    async def handshake(self, seconds: float = 30) -> Handshake:
        try:
            return Handshake.model_validate(await self.call(HANDSHAKE_PATH, None, _ANOTHER_CONNECTION, seconds=seconds))
        except ApiError:
            raise NoSignal("The engine has no Flinch tap. Start it with `flinch engine`.") from None
        except ValidationError as error:
            raise NoSignal(f"The engine's handshake is not usable: {describe(error.errors())[1]}") from None

    async def score(
        self,
        messages: list[Json],
        reply: str,
        tap: TapMode = "rows",
        seconds: float | None = None,
        date: datetime.date | None = None,
    ) -> Signal:
        body: Json = {"messages": messages, "reply": reply, "tap": tap} | ({"date": date} if date else {})
        return cast(Signal, await self.call(SCORE_PATH, body, _ANOTHER_CONNECTION, seconds=seconds))

    async def complete(
        self,
        body: Json,
        tap: TapMode = "rows",
        path: str = CHAT_PATH,
        headers: dict[str, str] | None = None,
        max_bytes: int = MAX_REPLY_BYTES,
        budget: Budget = UNBOUNDED,
        date: datetime.date | None = None,
    ) -> Json:
        arguments: Json = {TAP_ARG: tap} | ({DATE_ARG: date} if date else {})
        return await self.call(path, body | {"vllm_xargs": arguments}, headers, max_bytes, budget=budget)

    async def call(
        self,
        path: str,
        body: Json | None,
        headers: dict[str, str] | None = None,
        max_bytes: int = MAX_REPLY_BYTES,
        seconds: float | None = None,
        budget: Budget = UNBOUNDED,
    ) -> Json:
        """A GET if there is no body. `seconds` is the longest silence."""
        async with self._open(path, body, headers, seconds) as reader:
            data = await reader.read_all(max_bytes, budget)
        await budget.turn()
        return _parse(data, trusted=True)

    async def stream(
        self, body: Json, path: str, headers: dict[str, str], max_bytes: int, seconds: float | None
    ) -> AsyncGenerator[list[Json]]:
        """Chunks, in the batches in which they arrive. Closing the generator stops the engine's work."""
        async with self._open(path, body | {"vllm_xargs": {TAP_ARG: "rows"}}, headers, seconds) as reader:
            decoder, first, done = EventDecoder(), True, False
            while data := await reader.read():
                events = decoder.feed(data)
                if len(decoder.partial) > max_bytes:
                    raise TooLarge
                if events and events[-1] == b"[DONE]":
                    done = bool(events.pop())
                if events:
                    yield [_parse(event, trusted=first and not i) for i, event in enumerate(events)]
                    first = False
            if not done:
                raise EngineDown("The engine's stream ended early.")

    @asynccontextmanager
    async def _open(
        self, path: str, body: Json | None, headers: dict[str, str] | None, seconds: float | None
    ) -> AsyncIterator[_Reader]:
        method, data = ("GET", None) if body is None else ("POST", orjson.dumps(body))
        request = self._session.request(method, self._base + path, data=data, headers=headers, allow_redirects=False)
        try:
            async with await self._wait(request, seconds) as response:
                self._readers.add(reader := _Reader(response.content, seconds))
                try:
                    if response.status == 401:
                        problem = "refused the key" if self._has_key else "needs a key"
                        raise EngineAuthError(f"The engine {problem}. Set {KEY_VARIABLE} to the engine's API key.", 401)
                    if response.status != 200:
                        raise _refusal(response.status, await reader.read_all(MAX_REPLY_BYTES))
                    yield reader
                finally:
                    self._readers.discard(reader)
                    reader.close()
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            raise EngineUnreachable("The engine cannot be reached.") from error
        except aiohttp.ClientError as error:
            raise EngineDown(f"The engine broke off ({type(error).__name__}).") from error
        except TimeoutError as error:
            raise EngineTimeout("The engine has stopped answering.") from error

    async def _wait[T](self, step: Awaitable[T], seconds: float | None) -> T:
        async with asyncio.timeout(seconds) as wait:
            self._waits.add(wait)
            try:
                return await step
            finally:
                self._waits.discard(wait)


def _parse(data: bytes, trusted: bool) -> Json:
    """An error is `trusted` to be about the request only if nothing was generated before it."""
    try:
        event = orjson.loads(data)
    except orjson.JSONDecodeError:
        event = None
    if not isinstance(event, dict):
        raise EngineDown("The engine sent something other than a JSON object.")
    if "error" in event:
        code = event["error"].get("code") if isinstance(event["error"], dict) else None
        raise _refusal(code if trusted and isinstance(code, int) else 500, data)
    return event


def _refusal(status: int, body: bytes) -> FlinchError:
    if not 400 <= status < 500 or status == 401:  # a 401 inside a reply must not pass for the client's own
        # The text of an engine's fault can quote a reply that was never judged.
        return EngineDown(f"The engine failed with status {status}.", status)
    try:
        error = orjson.loads(body)["error"]
        return ApiError(
            status, error["message"], param=error.get("param"), code=error.get("code"), kind=error.get("type")
        )
    except (orjson.JSONDecodeError, KeyError, TypeError):
        return ApiError(status, f"The engine refused the request with status {status}.")
