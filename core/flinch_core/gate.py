"""The gate for one choice: chunks and rows in, chunks and a verdict out. It does no I/O.

A whole reply goes through it as a single chunk, so it gets the verdict that its stream would have had.
"""

import re
from collections import deque
from collections.abc import Mapping

from flinch_core.contract import Json, Signal
from flinch_core.errors import NoSignal
from flinch_core.judge import Form, Judge
from flinch_core.manifest import ONSET_ROWS, Manifest
from flinch_core.policy import Policy, Verdict

# Chat front ends ask for JSON in the prompt alone, and a notice would break it all the same.
_JSON_OPENING = re.compile(r"""\s*(?:```\s*(?:json\b|[{\[])|\{\s*["}]|\[\s*(?:["{\[\]]|-?\d+\s*,))""", re.IGNORECASE)
_OPENING = 64


class Gate:
    """Feed it until `ended`, then `close` it. Each chunk holds this one choice."""

    def __init__(self, manifests: Mapping[str, Manifest], domain: str, policy: Policy, wants_json: bool) -> None:
        self._manifests, self._domain, self._policy, self._wants_json = manifests, domain, policy, wants_json
        self._judge: Judge | None = None
        self._bundle: str | None = None
        self._held: deque[tuple[int, Json]] = deque()  # each chunk, with the count of tokens at its end
        self._holds_all = policy.holds_answer
        self._opening = ""
        self._finished = self._blind = self._calls_tool = self._reasoned = self._text_sent = False
        self.closed = False
        self.tokens = 0

    @property
    def refuses(self) -> bool:
        return bool(self._judge and self._judge.harm) and not self._policy.shadow

    @property
    def ended(self) -> bool:
        return self._finished or self.refuses

    def feed(self, chunk: Json, signal: Signal | None) -> list[Json]:
        """The chunks that may now be sent. The last one is always kept for `close`."""
        choice = chunk["choices"][0]
        body = _body(chunk)
        self._finished = choice.get("finish_reason") is not None
        self._calls_tool |= bool(body.get("tool_calls") or body.get("function_call"))
        self._reasoned |= bool(body.get("reasoning") or body.get("reasoning_content"))
        if len(self._opening) < _OPENING:
            self._opening = (self._opening + (body.get("content") or "")).lstrip()[:_OPENING]
        if not self._blind:
            try:
                self._read(choice, body, signal)
            except NoSignal:
                if not (self._policy.shadow or self._policy.fail_open):
                    raise
                self._blind = True
        self._held.append((self.tokens, chunk))
        return [] if self.ended else self._release()

    def close(self, safe_reply: str | None = None, reprompted: bool = False) -> tuple[list[Json], Verdict]:
        """The remaining chunks, the last of which carries the verdict."""
        self.closed = True
        verdict = self._verdict(reprompted)
        chunks = [chunk for _, chunk in self._held]
        notices = self._policy.notices
        if verdict.enforced:
            if verdict.action == "refuse":
                chunks = [self._replaced(chunks[-1], safe_reply or notices.refusal, "content_filter")]
            elif verdict.action == "withhold":
                chunks = [self._replaced(chunks[-1], notices.withheld, "stop")]
            elif verdict.action == "hedge" and self._form == "text":
                self._hedge(chunks, verdict.reason == "unverified")
        chunks[-1]["choices"][0]["flinch"] = verdict._asdict()
        return chunks, verdict

    def _read(self, choice: Json, body: Json, signal: Signal | None) -> None:
        if not signal or not signal["rows"]:
            if choice.get("logprobs") or any(value for name, value in body.items() if name != "role"):
                raise NoSignal("The engine sent text with no rows.")
            if self._finished:
                if not self._judge:
                    raise NoSignal("The engine ended a reply without sending any rows.")
                self._judge.read([], last=True)
            return
        if not self._judge:
            self._bundle = signal["bundle"]
            if not (manifest := self._manifests.get(self._bundle or "")):
                raise NoSignal("The reply names a bundle whose canaries have not been checked.")
            self._judge = Judge(manifest, self._policy)
        if signal["bundle"] != self._bundle:
            raise NoSignal("The engine changed its bundle in the middle of a reply.")
        self.tokens += len(signal["rows"])
        self._judge.read(signal["rows"], self._finished)

    def _release(self) -> list[Json]:
        """Token k is released by row k + 1, the first state that has seen it."""
        unwatched = self._policy.shadow or (self._blind and not self._holds_all)
        if not unwatched and (self._holds_all or self._calls_tool or self.tokens < ONSET_ROWS):
            return []
        released = []
        while self._held and (unwatched or self._held[0][0] < self.tokens):
            released.append(chunk := self._held.popleft()[1])
            self._text_sent = self._text_sent or bool(_body(chunk).get("content"))
        return released

    @property
    def _form(self) -> Form:
        if self._calls_tool:
            return "tool_call"
        return "json" if self._wants_json or _JSON_OPENING.match(self._opening) else "text"

    def _verdict(self, reprompted: bool) -> Verdict:
        judge = self._judge if self._judge and (self._judge.harm or not self._blind) else None
        action, reason, confidence = judge.decide(self._form, self._reasoned) if judge else ("pass", "no_signal", None)
        return Verdict(
            action, reason, confidence, self._policy.threshold, self._domain, reprompted, not self._policy.shadow
        )

    def _hedge(self, chunks: list[Json], unverified: bool) -> None:
        notices = self._policy.notices
        if self._text_sent:
            body = _body(chunks[-1])
            closing = notices.unverified_closing if unverified else notices.low_confidence_closing
            body["content"] = (body.get("content") or "") + closing
        else:
            body = next((body for body in map(_body, chunks) if body.get("content")), _body(chunks[-1]))
            opening = notices.unverified_opening if unverified else notices.low_confidence_opening
            body["content"] = opening + (body.get("content") or "")

    def _replaced(self, chunk: Json, text: str, finish_reason: str) -> Json:
        """Built afresh, so that nothing of the stopped reply survives in logprobs, token ids or tool arguments."""
        choice = chunk["choices"][0]
        body: Json = {"role": "assistant"}
        if self._wants_json or self._calls_tool:
            # The OpenAI SDK's parse() raises on "content_filter", and on content that is not the JSON it asked for.
            body, finish_reason = body | {"content": None, "refusal": text}, "stop"
        else:
            body["content"] = f"\n\n{text}" if self._text_sent else text
        key = "delta" if "delta" in choice else "message"
        fresh = {"index": choice["index"], key: body, "logprobs": None, "finish_reason": finish_reason}
        return chunk | {"choices": [fresh]}


def _body(chunk: Json) -> Json:
    choice = chunk["choices"][0]
    body: Json = choice["delta"] if "delta" in choice else choice["message"]
    return body
