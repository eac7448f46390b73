"""Builds a response's output items from chat deltas, with an event for each step.

Items are written one at a time, each closed before the next is opened, since some clients track only the current one.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from flinch_core.types import Json
from flinch_gateway.api.responses.tools import CustomTool, Offered, custom_input

Kind = Literal["reasoning_text", "output_text", "refusal"]
Status = Literal["completed", "incomplete"]


@dataclass
class _Part:
    kind: Kind
    index: int
    pieces: list[str] = field(default_factory=list)
    logprobs: list[Json] = field(default_factory=list)

    def fields(self) -> Json:
        text = "".join(self.pieces)
        if self.kind == "output_text":
            return {"text": text, "logprobs": list(self.logprobs)}
        return {"refusal" if self.kind == "refusal" else "text": text}

    def body(self) -> Json:
        return {"type": self.kind} | self.fields() | ({"annotations": []} if self.kind == "output_text" else {})


@dataclass
class _Call:
    id: str = ""
    name: str = ""
    pieces: list[str] = field(default_factory=list)


class Output:
    def __init__(self, response_id: str, tools: dict[str, Offered], emit: Callable[[str, Json], None]) -> None:
        self._response_id, self._tools, self._emit = response_id, tools, emit
        self.items: list[Json] = []  # the closed ones
        self._item: Json = {}
        self._part: _Part | None = None
        self._calls: dict[int, _Call] = {}
        self._logprobs: list[Json] = []  # of tokens whose text has yet to come, such as half of a character

    def feed(self, delta: Json, logprobs: list[Json]) -> None:
        self._logprobs += map(_logprob, logprobs)
        if reasoning := delta.get("reasoning") or delta.get("reasoning_content"):
            self._write("reasoning_text", reasoning)
        if text := delta.get("content"):
            self._write("output_text", text)
        elif reasoning:
            self._logprobs = []
        if refusal := delta.get("refusal"):
            self._write("refusal", refusal)
        # The pieces of parallel calls may come interleaved. They wait for `close`, as they have waited for the verdict.
        for position, piece in enumerate(delta.get("tool_calls") or []):
            call, function = self._calls.setdefault(piece.get("index", position), _Call()), piece.get("function") or {}
            call.id, call.name = call.id or piece.get("id") or "", call.name or function.get("name") or ""
            call.pieces += filter(None, [function.get("arguments")])

    def close(self, status: Status) -> None:
        """`status` is that of the last item: the ones before it were not cut short."""
        if not self._part and not self._calls:
            self._open_part("output_text")  # clients read `output[0]` even of an empty reply
        calls = [self._calls[index] for index in sorted(self._calls)]
        self._close_part("completed" if calls else status)
        for call in calls:
            self._write_call(call, status if call is calls[-1] else "completed")

    def _write(self, kind: Kind, text: str) -> None:
        part = self._part if self._part and self._part.kind == kind else self._open_part(kind)
        part.pieces.append(text)
        fields: Json = {"content_index": part.index, "delta": text}
        if kind == "output_text":
            fields["logprobs"], self._logprobs = self._logprobs, []
            part.logprobs += fields["logprobs"]
        self._emit_within(f"{kind}.delta", fields)

    def _open_part(self, kind: Kind) -> _Part:
        if kind == "refusal" and self._part and self._part.kind == "output_text":
            # A refusal takes the place of the text before it, which is never closed: the SDK would parse half a JSON.
            index = self._part.index + 1
        else:
            index = 0
            self._close_part("completed")
            if kind == "reasoning_text":
                self._open_item("rs", {"type": "reasoning", "summary": [], "content": []})
            else:
                self._open_item("msg", {"type": "message", "role": "assistant", "content": []})
        self._part = _Part(kind, index)
        self._emit_within("content_part.added", {"content_index": index, "part": self._part.body()})
        return self._part

    def _close_part(self, status: Status) -> None:
        if part := self._part:
            self._part, place = None, {"content_index": part.index}
            self._emit_within(f"{part.kind}.done", place | part.fields())
            self._emit_within("content_part.done", place | {"part": part.body()})
            self._close_item({"content": [part.body()], "status": status})

    def _write_call(self, call: _Call, status: Status) -> None:
        names = {"call_id": call.id or self._id("call"), "name": call.name}
        arguments, offered = "".join(call.pieces), self._tools.get(call.name)
        if offered and offered.namespace:
            names |= {"name": offered.tool.name, "namespace": offered.namespace}
        if offered and isinstance(offered.tool, CustomTool):
            text = custom_input(arguments)
            self._open_item("ctc", {"type": "custom_tool_call", **names, "input": ""})
            self._emit_within("custom_tool_call_input.delta", {"delta": text})
            self._emit_within("custom_tool_call_input.done", {"input": text})
            self._close_item({"input": text, "status": status})
            return
        self._open_item("fc", {"type": "function_call", **names, "arguments": ""})
        for piece in call.pieces:
            self._emit_within("function_call_arguments.delta", {"delta": piece})
        self._emit_within("function_call_arguments.done", {"name": names["name"], "arguments": arguments})
        self._close_item({"arguments": arguments, "status": status})

    def _open_item(self, prefix: str, fields: Json) -> None:
        self._item = {"id": self._id(prefix), "status": "in_progress"} | fields
        self._emit("response.output_item.added", {"output_index": len(self.items), "item": self._item})

    def _close_item(self, fields: Json) -> None:
        item = self._item | fields
        self._emit("response.output_item.done", {"output_index": len(self.items), "item": item})
        self.items.append(item)

    def _emit_within(self, name: str, fields: Json) -> None:
        self._emit(f"response.{name}", {"item_id": self._item["id"], "output_index": len(self.items)} | fields)

    def _id(self, prefix: str) -> str:
        return f"{prefix}_{self._response_id}_{len(self.items)}"


def _logprob(entry: Json) -> Json:
    """Chat may give null as a token's bytes, and Responses may not."""
    fields = entry | {"bytes": entry.get("bytes") or []}
    if "top_logprobs" in entry:
        fields["top_logprobs"] = [_logprob(other) for other in entry["top_logprobs"] or []]
    return fields
