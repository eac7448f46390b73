"""Limits on a request's line and headers, which uvicorn's parser would gather without end, and on bursts of them."""

import asyncio
from collections import deque
from collections.abc import Callable
from typing import Any

import httptools
import orjson
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol, RequestResponseCycle

from flinch_core.errors import ApiError

MAX_HEADER_BYTES = 64 * 2**10  # with the request line
MAX_HEADERS = 200
MAX_PIPELINED = 100  # requests that are sent ahead of their answers on one connection
MOST_READS = 64  # in one iteration of the event loop
MOST_DEFERRED_BYTES = 16 * 2**10  # of one connection


class Reads:
    """Spreads a burst of reads over iterations of the event loop, so that running streams go on in between."""

    def __init__(self) -> None:
        self._count = 0
        self.deferred: deque[Callable[[], None]] = deque()

    def has_room(self) -> bool:
        if not self._count:
            asyncio.get_running_loop().call_soon(self._next_iteration)
        self._count += 1
        return self._count <= MOST_READS

    def _next_iteration(self) -> None:
        self._count = 0
        while self.deferred and self.has_room():
            self.deferred.popleft()()


class LimitedProtocol(HttpToolsProtocol):
    """The parser gets only so many bytes that bring neither the end of the headers nor any of a body.

    That also bounds the trailers of a chunked body. An offer to upgrade the connection is ignored.
    """

    _reads = Reads()  # of all the connections of a worker

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._room = MAX_HEADER_BYTES
        self._refusal: ApiError | None = None
        self._unread = b""
        self._overtaken: list[RequestResponseCycle] = []  # unanswered, with a pipelined request behind them

    def connection_lost(self, exc: Exception | None) -> None:
        """uvicorn tells only the latest request, so one ahead of it would run on for nobody."""
        for cycle in self._overtaken:
            cycle.disconnected = True
            cycle.message_event.set()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        data, self._unread = self._unread + data, b""
        if len(data) > MOST_DEFERRED_BYTES or self._reads.has_room():
            self._parse(data)
        else:
            self._unread = data
            self._reads.deferred.append(self._parse_unread)

    def _parse_unread(self) -> None:
        data, self._unread = self._unread, b""
        self._parse(data)

    def _parse(self, data: bytes) -> None:
        while data and not self._refusal and not self.transport.is_closing():
            part, data = data[: self._room], data[self._room :]
            self._room -= len(part)
            data = self._feed(part) + data
            if not self._room:
                message = f"The request line and headers are larger than the limit of {MAX_HEADER_BYTES} bytes."
                self._refusal = ApiError(431, message)
            if self._refusal:
                self._refuse(self._refusal)

    def _feed(self, part: bytes) -> bytes:
        """What must be parsed again. httptools skips the body of a request that offers an upgrade, as Java's do."""
        self._unset_keepalive_if_required()
        try:
            self.parser.feed_data(part)
        except httptools.HttpParserError:
            self._refusal = self._refusal or ApiError(400, "The request is not valid HTTP/1.1.")
        except httptools.HttpParserUpgrade as offer:
            head, self._room = self._head_without_upgrade(), MAX_HEADER_BYTES
            self.parser = httptools.HttpRequestParser(self)
            self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # as uvicorn sets it
            return head + part[offer.args[0] :]
        return b""

    def _head_without_upgrade(self) -> bytes:
        line = b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, self.parser.get_http_version().encode())
        headers = (b"%s:%s" % header for header in self.headers if header[0] != b"upgrade")
        return b"\r\n".join([line, *headers, b"", b""])

    def on_header(self, name: bytes, value: bytes) -> None:
        if len(self.headers) < MAX_HEADERS:
            super().on_header(name, value)
        elif not self._refusal:
            self._refusal = ApiError(431, f"The request has more than the limit of {MAX_HEADERS} headers.")

    def on_headers_complete(self) -> None:
        if len(self.pipeline) >= MAX_PIPELINED:
            self._refusal = ApiError(429, f"More than the limit of {MAX_PIPELINED} requests are pipelined.")
        elif self.parser.get_method() == b"CONNECT":  # which is an upgrade whatever its headers
            self._refusal = ApiError(405, "Method Not Allowed: CONNECT")
        if not (self._refusal or self.parser.should_upgrade()):
            self._room = MAX_HEADER_BYTES
            cycles = (*self._overtaken, self.cycle)
            self._overtaken = [cycle for cycle in cycles if cycle and not cycle.response_complete]
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        if not self._refusal:
            self._room = MAX_HEADER_BYTES
            super().on_body(body)

    def on_message_complete(self) -> None:
        if not (self._refusal or self.parser.should_upgrade()):
            self._room = MAX_HEADER_BYTES
            super().on_message_complete()

    def _refuse(self, error: ApiError) -> None:
        if self.transport.is_closing() or (self.cycle and not self.cycle.response_complete):
            self.transport.close()  # an answer now would be taken for that of the running request
            return
        body = orjson.dumps(error.body())
        headers = b"content-type: application/json\r\ncontent-length: %d\r\nconnection: close\r\n\r\n" % len(body)
        self.transport.write(STATUS_LINE[error.status] + headers + body)
        self.transport.write_eof()  # closing on a client that is still sending would reset it, and lose the answer
