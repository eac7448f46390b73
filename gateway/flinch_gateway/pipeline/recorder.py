"""What is kept of one request: its counts, its decisions, and its text if the operator has asked for that."""

import random
import time
from typing import Literal

import orjson

from flinch_core.gating.policy import Policy
from flinch_core.text.conversation import text_of
from flinch_core.types import Json
from flinch_gateway.pipeline.types import ChoiceResult, EngineRequest
from flinch_gateway.store.sync import StoreSync
from flinch_gateway.telemetry.metrics import Metrics

MAX_TEXT = 20_000  # characters, of each of the question, the earlier messages and the reply
CUT = " [cut]"
_PLACE: tuple[Literal["start", "end", "confidence"], ...] = "start", "end", "confidence"


class DecisionRecorder:
    def __init__(self, store: StoreSync, metrics: Metrics, key: str | None, policy: Policy) -> None:
        self._store, self._metrics, self._key = store, metrics, key
        self._drawn = random.random() < policy.audit_rate
        self.needs_text = self._drawn or policy.keep_text
        self._prompt: Json | None = None  # worked out once, for all of the request's choices

    def record_result(self, request: EngineRequest, result: ChoiceResult) -> None:
        self._metrics.count(request.model, result)
        verdict, scores = result.verdict, result.scores
        # A request's choices are not independent, so only its first can be in the sample.
        audit = self._drawn and scores.score is not None and not result.choice
        head: Json = {"id": request.id, "index": result.choice, "time": time.time()}
        decision = head | verdict._asdict() | scores._asdict() | {"key": self._key, "model": request.model}
        reply, text = str(decision.pop("text")), None
        if audit or request.options.policy.keep_text:
            self._prompt = self._prompt or _prompt(request.body)
            text = head | self._prompt | {"reply": None if verdict.action == "refuse" else _kept(reply)}
            text["span_texts"] = verdict.spans and [_kept(span["text"]) for span in verdict.spans]
        # A span's words are the user's data, so they go only where text is kept.
        decision["spans"] = verdict.spans and [{name: span[name] for name in _PLACE} for span in verdict.spans]
        decision["audit"] = audit
        self._store.add(decision, text)


def conversation(text: Json) -> list[Json] | None:
    """The messages of a scored chat request, from its stored text, or None if they cannot be rebuilt exactly."""
    question, history = text["question"], text["earlier_messages"]
    if max(len(question), len(history)) > MAX_TEXT:  # it was cut
        return None
    messages = [*orjson.loads(history or "[]"), {"role": "user", "content": question}]
    return messages if all(map(_is_text, messages)) else None


def _is_text(message: Json) -> bool:
    """A turn with no text held something else, such as a tool call."""
    role, content = message["role"], message["content"]
    return role in ("system", "developer") or (role in ("user", "assistant") and bool(content.strip()))


def _prompt(body: Json) -> Json:
    if "prompt" in body:
        return {"question": _kept(str(body["prompt"][: MAX_TEXT + 1])), "earlier_messages": ""}
    *earlier, last = ({"role": message["role"], "content": text_of(message)} for message in body["messages"])
    if omitted := _omitted(body, last):
        earlier.append({"role": "omitted", "content": ", ".join(omitted)})
    history = orjson.dumps(earlier).decode() if earlier else ""
    return {"question": _kept(last["content"]), "earlier_messages": _kept(history)}


def _omitted(body: Json, last: Json) -> list[str]:
    """What the model was shown that the stored text lacks, such as images and tool calls."""
    found = {"tools"} if body.get("tools") else set()
    for message in body["messages"]:
        found.update(name for name, value in message.items() if value and name not in ("role", "content"))
        if isinstance(parts := message.get("content"), list):
            others = (part for part in parts if "text" not in part or part.get("type") == "thinking")
            found.update(part.get("type") or "a part with no type" for part in others)
    if last["role"] != "user":
        found.add(f"the last message's role ({last['role']})")
    if "\0" in last["content"]:
        found.add("NUL characters")
    return sorted(found)


def _kept(text: str) -> str:
    """PostgreSQL cannot store a NUL."""
    return text[:MAX_TEXT].replace("\0", "\ufffd") + (CUT if len(text) > MAX_TEXT else "")
