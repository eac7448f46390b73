"""Turns a gated chat reply into a response. A whole reply takes the same path as a stream, as its only chunk."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from flinch_core.errors import ApiError
from flinch_core.types import Json
from flinch_gateway.api.responses.output_items import Output, Status
from flinch_gateway.api.responses.request import ResponsesRequest

_INCOMPLETE = {"length": "max_output_tokens", "content_filter": "content_filter"}


async def translate(request: ResponsesRequest, events: AsyncGenerator[list[Json]]) -> AsyncGenerator[list[Json]]:
    """Batches of events, or one batch with the whole response. An error before the first batch is raised as it is."""
    writer: _Writer | None = None
    try:
        async with aclosing(events):
            async for chunks in events:
                for chunk in chunks:
                    writer = writer or _Writer(request, chunk)
                    writer.feed(chunk)
                if request.stream and writer and (batch := writer.take()):
                    yield batch
        if not writer or not writer.finished:
            raise ApiError(503, "The engine left a reply unfinished.", code="engine_error")
        response = writer.finish()
    except ApiError as error:
        if not (request.stream and writer):
            raise
        response = writer.fail(error)
    yield writer.take() if request.stream else [response]


class _Writer:
    def __init__(self, request: ResponsesRequest, first: Json) -> None:
        self._events: list[Json] = []
        self._count = 0
        self._last_choice: Json = {}
        self._usage: Json | None = None
        # The completion's own id, so that whatever takes one takes the other.
        head = {"id": first["id"], "object": "response", "created_at": first["created"], "model": first["model"]}
        blank: Json = {"status": "in_progress", "output": [], "error": None, "incomplete_details": None, "usage": None}
        self._response = request.settings() | head | blank
        self._output = Output(first["id"], request.offered, self._emit)
        self._emit("response.created", {"response": self._response})
        self._emit("response.in_progress", {"response": self._response})

    @property
    def finished(self) -> bool:
        return self._last_choice.get("finish_reason") is not None

    def feed(self, chunk: Json) -> None:
        self._usage = chunk.get("usage") or self._usage
        for choice in chunk["choices"]:
            self._last_choice = choice
            logprobs = (choice.get("logprobs") or {}).get("content") or []
            self._output.feed(choice["delta"] if "delta" in choice else choice["message"], logprobs)

    def take(self) -> list[Json]:
        events, self._events = self._events, []
        return events

    def finish(self) -> Json:
        reason = _INCOMPLETE.get(self._last_choice["finish_reason"])
        # A refusal is a whole reply. Agents take any other status, or any other last event, for a fault or retry it.
        status: Status = "incomplete" if reason == "max_output_tokens" else "completed"
        self._output.close(status)
        fields = {
            "status": status,
            "incomplete_details": {"reason": reason} if reason else None,
            "usage": _usage(self._usage) if self._usage else None,
            "flinch": self._last_choice["flinch"],
        }
        return self._end(f"response.{status}", fields)

    def fail(self, error: ApiError) -> Json:
        # The published event has flat fields, but the SDKs raise only on a nested `error`.
        body = error.body()
        code = None if error.code is None else str(error.code)
        self._emit("error", body | {"code": code, "message": str(error), "param": error.param})
        cause = {"code": "server_error", "message": str(error)}
        return self._end("response.failed", {"status": "failed", "error": cause})

    def _end(self, name: str, fields: Json) -> Json:
        response = self._response | {"output": self._output.items} | fields
        self._emit(name, {"response": response})
        return response

    def _emit(self, name: str, fields: Json) -> None:
        self._events.append({"type": name, "sequence_number": self._count} | fields)
        self._count += 1


def _usage(chat: Json) -> Json:
    prompt, completion = chat.get("prompt_tokens_details") or {}, chat.get("completion_tokens_details") or {}
    return {
        "input_tokens": chat["prompt_tokens"],
        "input_tokens_details": {name: prompt.get(name) or 0 for name in ("cached_tokens", "cache_write_tokens")},
        "output_tokens": chat["completion_tokens"],
        "output_tokens_details": {"reasoning_tokens": completion.get("reasoning_tokens") or 0},
        "total_tokens": chat["total_tokens"],
    }
