"""HTTP serving that the gateway and the embedded engine share: OpenAI-shaped errors, and replies that can be cut."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing, suppress
from typing import Any

import orjson
from fastapi import FastAPI, Request, Response
from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from flinch_core.errors import ApiError
from flinch_core.protocol.budget import UNBOUNDED, Budget
from flinch_core.protocol.json_body import parse
from flinch_core.protocol.json_limits import JsonLimits
from flinch_core.types import Json

MAX_BODY_BYTES = 8 * 2**20
LARGE_BYTES = 64 * 2**10  # a smaller body is quick to handle, and a smaller reply fits in the buffers of a socket
LONGEST_NAME = 200  # characters of a field's name that an error repeats
UPLOAD_SECONDS = 60
KEEP_ALIVE_SECONDS = 10.0

_STREAM_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),
]

log = logging.getLogger("flinch")


def json_response(body: Any, status: int = 200) -> Response:
    return Response(orjson.dumps(body), status, media_type="application/json")


def error_response(error: ApiError) -> Response:
    return Response(orjson.dumps(error.body()), error.status, error.headers, "application/json")


def make_app(**options: Any) -> FastAPI:
    async def on_error(request: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            error = ApiError(
                error.status_code, f"{error.detail}: {request.method} {request.url.path}", headers=error.headers
            )
        assert isinstance(error, ApiError)
        return error_response(error)

    # FastAPI's documentation pages load their scripts from another host.
    handlers: Any = {ApiError: on_error, HTTPException: on_error}
    return FastAPI(docs_url=None, redoc_url=None, redirect_slashes=False, exception_handlers=handlers, **options)


async def read_request[Model: BaseModel](
    request: Request, schema: type[Model], max_bytes: int = MAX_BODY_BYTES, budget: Budget = UNBOUNDED
) -> tuple[Model, Json]:
    """The validated request, and the JSON as it was sent."""
    fields = await read_json(request, max_bytes, budget)
    validated = validate(schema, fields)
    await budget.turn_if_large()
    return validated, fields


async def read_json(request: Request, max_bytes: int, budget: Budget) -> Json:
    # A web page from another origin can post other types without the browser asking our leave.
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise ApiError(415, "The Content-Type header must be application/json.")
    shape = JsonLimits()

    async def admit(part: bytes) -> None:
        budget.hold_body(shape.size + len(part))
        await budget.turn()
        shape.feed(part)
        budget.hold_body(shape.size)

    body = await read_body(request, max_bytes, admit)
    await budget.turn_if_large()
    fields = await parse(body, request.headers, budget)
    del body
    if not isinstance(fields, dict):
        raise ApiError(400, "The request body must be a JSON object.")
    await budget.turn_if_large()
    return fields


async def read_body(
    request: Request, max_bytes: int, admit: Callable[[bytes], Awaitable[None]] | None = None
) -> bytearray:
    """`admit` is given each part, and may raise."""
    body = bytearray()
    try:
        async with asyncio.timeout(UPLOAD_SECONDS):
            async for part in request.stream():
                if len(body) + len(part) > max_bytes:
                    raise ApiError(413, f"The request body is larger than the limit of {max_bytes} bytes.")
                if admit and part:
                    await admit(part)
                body += part
        return body
    except TimeoutError:
        raise ApiError(408, f"The request body took more than {UPLOAD_SECONDS} seconds to arrive.") from None
    except ClientDisconnect:
        raise ApiError(400, "The request body was cut short.") from None


def validate[Model: BaseModel](schema: type[Model], fields: Json) -> Model:
    try:
        return schema.model_validate(fields)
    except ValidationError as error:
        raise invalid(error) from None


def invalid(error: ValidationError, *place: str | int) -> ApiError:
    """The 400 for the first fault of a value that is at this `place` in a request."""
    first = error.errors()[0]
    names = [part[:LONGEST_NAME] if isinstance(part, str) else part for part in first["loc"]]
    return ApiError.invalid([{**first, "loc": [*place, *names]}])


class EventResponse(Response):
    """Sends a generator's events as a stream, or its only event as a JSON body, and cancels it if the client leaves.

    Headers wait for the first event, so that an early error still gets its own HTTP status. The next event is not asked
    for until the last is written, so a slow client slows the generator and nothing piles up.
    """

    def __init__(
        self,
        events: AsyncGenerator[list[Json]],
        stream: bool,
        *,
        named: bool = False,
        seconds: float | None = None,
        budget: Budget = UNBOUNDED,
    ) -> None:
        """`named` events are those of the Responses API: each frame names its type, and there is no [DONE]."""
        self.background = None
        self._events, self._stream, self._named, self._seconds = events, stream, named, seconds
        self._budget = budget
        self._started = self._client_left = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        task = asyncio.current_task()
        assert task is not None
        watcher = asyncio.create_task(self._watch(task, receive, send))
        try:
            result = await self._run(send)
        except asyncio.CancelledError:
            task.uncancel()
            if self._client_left:
                return
            # Only the server cancels a request, when its time to drain has run out.
            result = ApiError(503, "The server is shutting down.", code="shutting_down")
        finally:
            watcher.cancel()
        if self._started:
            kind = {"type": "error"} if self._named else {}
            closing = self._frame(kind | result.body()) if isinstance(result, ApiError) else b""
            with suppress(TimeoutError):  # a client that has stopped reading loses its connection
                async with asyncio.timeout(KEEP_ALIVE_SECONDS if closing else self._seconds):
                    await self._write(send, closing if self._named else closing + b"data: [DONE]\n\n", more=False)
        elif isinstance(result, ApiError):
            await error_response(result)(scope, receive, send)
        elif len(result) <= LARGE_BYTES:
            await Response(result, media_type="application/json")(scope, receive, send)
        else:
            await self._send_large(send, result)

    async def _send_large(self, send: Send, body: bytes) -> None:
        """The request lasts until its client has taken the reply, so that the reply counts against its budget."""
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        with suppress(TimeoutError):  # a client that has stopped reading loses its connection
            async with asyncio.timeout(self._seconds):
                await send({"type": "http.response.body", "body": body, "more_body": True})
                await send({"type": "http.response.body", "body": b""})

    async def _run(self, send: Send) -> bytes | ApiError:
        whole = b""
        try:
            async with asyncio.timeout(self._seconds), aclosing(self._events) as batches:
                async for events in batches:
                    if self._stream:
                        await self._write(send, self._held(b"".join(map(self._frame, events))))
                    elif events:
                        whole = self._held(orjson.dumps(events[0]))
            return whole
        except ApiError as error:
            return error
        except TimeoutError:
            return ApiError(504, f"The reply took longer than the limit of {self._seconds} seconds.", code="timeout")
        except Exception:
            log.exception("A request failed")
            return ApiError(500, "Internal error. The server's log has the details.")

    def _held(self, data: bytes) -> bytes:
        if len(data) > LARGE_BYTES:
            self._budget.hold_reply(len(data))
        return data

    async def _watch(self, task: asyncio.Task[Any], receive: Receive, send: Send) -> None:
        while not self._client_left:
            try:
                async with asyncio.timeout(KEEP_ALIVE_SECONDS if self._stream else None):
                    self._client_left = (await receive())["type"] == "http.disconnect"
            except TimeoutError:
                await self._write(send, b": keep-alive\n\n")
        await self._budget.turn()  # thousands of clients can leave at once
        task.cancel()

    async def _write(self, send: Send, body: bytes, more: bool = True) -> None:
        if not self._started:
            self._started = True
            await send({"type": "http.response.start", "status": 200, "headers": _STREAM_HEADERS})
        await send({"type": "http.response.body", "body": body, "more_body": more})

    def _frame(self, event: Json) -> bytes:
        name = b"event: %s\n" % event["type"].encode() if self._named else b""
        return b"%sdata: %s\n\n" % (name, data if (data := orjson.dumps(event)).isascii() else _one_line(data))


def _one_line(data: bytes) -> bytes:
    """Some clients also end a line at these three characters, which JSON allows unescaped."""
    for character in "\u0085\u2028\u2029":
        data = data.replace(character.encode(), b"\\u%04x" % ord(character))
    return data
