"""One log line, and one span if tracing is on, for each request. Neither holds a prompt, a reply or a key."""

import logging
import os
import sys
import time
import traceback
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Protocol

import orjson
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from flinch_core.gating.policy import Verdict

_QUIET = ("/healthz", "/readyz", "/health", "/ping", "/metrics")
_POLLED = ("/console", "/admin/domains", "/admin/decisions", "/admin/overview")

log = logging.getLogger("flinch")


@dataclass
class RequestLog:
    """What is known of a request. Each name in it has been matched to one of the operator's."""

    id: str
    start: float = field(default_factory=time.perf_counter)
    status: int | None = None  # None if the client left before any answer
    route: str | None = None
    key: str | None = None
    model: str | None = None
    domain: str | None = None
    failure: str | None = None
    verdicts: list[Verdict] = field(default_factory=list)
    headers: dict[str, str] = field(default_factory=dict)  # for the engine
    held: ExitStack = field(default_factory=ExitStack)  # released when the response has ended

    def fields(self) -> dict[str, Any]:
        named = {name: getattr(self, name) for name in ("status", "route", "key", "model", "domain", "failure")}
        verdicts = [f"{verdict.action}:{verdict.reason}" for verdict in self.verdicts]
        return {"request_id": self.id, **{k: v for k, v in named.items() if v is not None}, "verdicts": verdicts}


class Tracer(Protocol):
    def span(self, scope: Scope, record: RequestLog) -> AbstractContextManager[None]: ...

    def close(self) -> None: ...


class RequestLogMiddleware:
    def __init__(self, app: ASGIApp, tracer: Tracer | None, count_bug: Callable[[], None]) -> None:
        self._app, self._tracer, self._count_bug = app, tracer, count_bug

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in _QUIET:
            return await self._app(scope, receive, send)
        record = scope["flinch"] = RequestLog(f"req_{os.urandom(12).hex()}")

        def tagged(message: Message) -> Awaitable[None]:
            if message["type"] == "http.response.start":
                record.status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", record.id.encode())]
            return send(message)

        try:
            with record.held:
                if self._tracer:
                    record.held.enter_context(self._tracer.span(scope, record))
                await self._app(scope, receive, tagged)
        except Exception:
            record.status = record.status or 500  # the server sends it, and logs the error
            raise
        finally:
            if record.status == 500 and not record.failure:
                record.failure = "internal_error"
                self._count_bug()
            if not (scope["method"] == "GET" and record.status in (200, 304) and scope["path"].startswith(_POLLED)):
                ms = round((time.perf_counter() - record.start) * 1e3, 1)
                log.info("request", extra={"fields": record.fields() | {"ms": ms}})


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        fields = dict(getattr(record, "fields", {}))
        if record.exc_info and record.exc_info[0]:
            # An exception's own message is left out, as it can quote a prompt or a reply.
            fields["exception"] = "".join(traceback.format_tb(record.exc_info[2])) + record.exc_info[0].__name__
        if not self._as_json:
            return " ".join([f"flinch: {record.getMessage()}", *(f"{name}={value}" for name, value in fields.items())])
        head = {"time": datetime.fromtimestamp(record.created, UTC), "level": record.levelname.lower()}
        return orjson.dumps(head | {"message": record.getMessage()} | fields).decode()


def log_to_stderr(form: str) -> None:
    as_json = form == "json" or (form == "auto" and not sys.stderr.isatty())
    # No line shows its thread, process or source. This is how the logging guide spares each request their cost.
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False
    logging._srcfile = None
    for handler in logging.getLogger().handlers:
        handler.setFormatter(_Formatter(as_json))
