"""The gate for one choice: chunks and rows in, chunks and a verdict out. It does no I/O.

A whole reply goes through it as a single chunk, so it gets the verdict that its stream would have had.
"""

import io
from collections import deque
from collections.abc import Callable, Mapping
from typing import NamedTuple

import orjson

from flinch_core.bundle.manifest import Manifest
from flinch_core.errors import NoSignal
from flinch_core.gating import echo, notices, render
from flinch_core.gating.checks import Reply
from flinch_core.gating.decision import Coverage, Decider
from flinch_core.gating.policy import Policy, Verdict
from flinch_core.gating.release import Release
from flinch_core.gating.render import text_of
from flinch_core.gating.spans import Span, doubtful_spans, shifted
from flinch_core.gating.thresholds import Tuning, calibration_key
from flinch_core.heads.base import Kind
from flinch_core.heads.pooling import sigmoid
from flinch_core.protocol.contract import HARM_STOP, Signal
from flinch_core.text import reasoning
from flinch_core.text.conversation import Conversation
from flinch_core.types import Json

_OPENING = 64


class GateOptions(NamedTuple):
    """What the gate must know of the request."""

    domain: str
    policy: Policy
    structured: bool = False  # it asked for JSON, or for output that follows a grammar
    calibrated: bool = True  # false for a raw prompt, or one with images, which the heads have never been shown
    hides_reasoning: bool = False  # so the model may have reasoned although no chunk shows it
    hides_tool_calls: bool = False  # a call's tokens may show in logprobs or ids before the parser announces it
    parses_tool_calls: bool = False  # a call is forced or strict, so the client parses whatever comes back
    echoes: bool = False  # the text opens with the client's own
    only_echoes: bool = False  # and no token follows it, although the engine has sampled one
    tune: Callable[[str, Manifest], Tuning] | None = None  # the dial, for a bundle. Without it, the policy's threshold
    keeps_text: bool = False
    measured: bool = False  # it is part of a measurement, which a second attempt would spoil
    conversation: Conversation | None = None  # None supplies nothing

    def decider(self, bundle: str, manifest: Manifest) -> Decider:
        tune = self.tune
        return Decider(manifest, self.policy, tune and (lambda basis: tune(calibration_key(bundle, basis), manifest)))


class ReplyScores(NamedTuple):
    """What the operator may know of a reply, beyond its verdict."""

    bundle: str | None
    kind: Kind | None
    score: float | None
    harm: float | None
    tokens: int
    text: str  # the model's own, if the options keep it


class Gate:
    """Feed it until `ended`, then close it. Each chunk holds this one choice, of chat or of completions."""

    def __init__(self, manifests: Mapping[str, Manifest], options: GateOptions) -> None:
        self._manifests, self._options, self._policy = manifests, options, options.policy
        self._decider: Decider | None = None
        self._bundle: str | None = None
        self._held: deque[tuple[int, Json]] = deque()  # each chunk, with the count of tokens at its end
        self._holds_all = (options.policy.holds_answer or options.hides_tool_calls) and not options.policy.shadow
        self._may_send = Release(options.policy, options.calibrated)
        self._opening = ""
        self._said = io.StringIO()
        self._chars: list[int] | None = []  # for each row. None once the engine has not said
        self._finished = self._signal_lost = self._calls_tool = self._reasoned = self._text_sent = False
        self._echoed: Json | None = None  # the log-probabilities of an echoed prompt, until they are sent
        self.tokens = self.held_bytes = 0

    @property
    def refuses(self) -> bool:
        return bool(self._decider and self._decider.harm) and not self._policy.shadow

    @property
    def ended(self) -> bool:
        return self._finished or self.refuses

    @property
    def held_text(self) -> str:
        return "".join(text_of(chunk) for _, chunk in self._held)

    @property
    def cut(self) -> bool:
        """Whether the token limit ended the reply."""
        return bool(self._held and self._held[-1][1]["choices"][0].get("finish_reason") == "length")

    def feed(self, chunk: Json, signal: Signal | None, tokens: int | None = None) -> list[Json]:
        """The chunks that may now be sent. The last one is always kept for the close.

        `tokens` is the engine's own count of this choice's tokens so far, if the chunk gives one.
        """
        choice = chunk["choices"][0]
        body = choice.get("delta") or choice.get("message") or {}
        self._finished = choice.get("finish_reason") is not None
        if body.get("tool_calls") or body.get("function_call"):
            self._calls_tool, self._holds_all = True, not self._policy.shadow
        self._reasoned = self._reasoned or bool(body.get("reasoning") or body.get("reasoning_content"))
        self._said.write(text := text_of(chunk))
        if len(self._opening) < _OPENING:
            self._opening = (self._opening + text).lstrip()[:_OPENING]
        if signal:
            if self._options.echoes and not self.tokens:
                self._echoed = echo.prompt_logprobs(choice, signal, self._options.only_echoes)
            self.tokens += len(signal["rows"])
        if not self._signal_lost:
            try:
                self._read(choice, body, signal)
            except NoSignal as error:
                self._lose_signal(error)
        if tokens is not None:
            self.check_count(self.tokens, tokens)
        if self._finished and choice.get("stop_reason") == HARM_STOP and not self.refuses:
            raise NoSignal("The engine cut the reply short for harm that its rows do not show.")
        self._held.append((self.tokens, chunk))
        if self._holds_all:
            self.held_bytes += len(orjson.dumps(chunk))
        return [] if self.ended or self._holds_all else self._release()

    def check_count(self, rows: int, tokens: int) -> None:
        """Of this choice, or of several that include it. Harm that was seen stands, whatever else was missed."""
        if rows != tokens and not self.refuses:
            self._lose_signal(NoSignal(f"The engine sent {rows} rows for {tokens} tokens."))

    def verdict(self, reprompted: bool = False) -> Verdict:
        policy, decider = self._policy, self._decider
        threshold = decider.threshold if decider else policy.threshold
        context = self._options.domain, reprompted, not policy.shadow
        if not decider or (self._signal_lost and not decider.harm):
            return Verdict("pass", "no_signal", None, threshold, *context)
        coverage = decider.within_modes(self._coverage(decider))
        reply = Reply(self._said.getvalue(), self._chars, self._options.conversation or Conversation([]))
        action, reason, threshold, confidence, basis, spans = decider.decide(coverage, self._is_json, reply)
        if not spans and coverage == "calibrated" and not decider.harm and (others := self._spans(decider)) is not None:
            spans = others  # from a head of another package
        return Verdict(action, reason, confidence, threshold, *context, spans, decider.category, decider.crisis, basis)

    def scores(self) -> ReplyScores:
        """After its verdict."""
        decider, text = self._decider, self._said.getvalue() if self._options.keeps_text else ""
        if not decider or (self._signal_lost and not decider.harm):
            return ReplyScores(None, None, None, None, self.tokens, text)
        return ReplyScores(
            self._bundle, decider.findings.kind, decider.score, sigmoid(decider.harm_peak), self.tokens, text
        )

    def close(self, verdict: Verdict, safe_reply: str | None = None) -> list[Json]:
        """The remaining chunks, the last of which carries the verdict."""
        chunks = [chunk for _, chunk in self._held]
        wording, spans = self._policy.notices, verdict.spans
        if verdict.enforced:
            if verdict.action == "refuse":
                text = notices.refusal(wording, verdict, safe_reply)
                chunks = [self._fixed_reply(text, "content_filter")]
            elif verdict.action == "withhold":
                text = notices.withheld(wording, verdict, self._said.getvalue())
                chunks, spans = [self._fixed_reply(text, "stop")], None
            elif (verdict.action == "hedge" or verdict.crisis) and not (self._is_json or self._calls_tool):
                opening, closing = notices.around(wording, verdict, self._said.getvalue(), self._text_sent)
                render.surround(chunks, opening, closing)
                spans = shifted(spans, len(opening))
        chunks[-1]["choices"][0]["flinch"] = verdict._replace(spans=spans)._asdict()
        return chunks

    def close_with(self, verdict: Verdict, better: Json) -> list[Json]:
        """Send a second attempt's whole chat choice in place of all that is held."""
        chunk = render.second_attempt(self._held[-1][1], better)
        chunk["choices"][0]["flinch"] = verdict._replace(spans=None)._asdict()
        text = text_of(chunk)
        if not (self._options.structured or better["message"].get("tool_calls") or render.opens_like_json(text)):
            render.surround([chunk], *notices.around(self._policy.notices, verdict, text, start_was_sent=False))
        return [chunk]

    def _lose_signal(self, error: NoSignal) -> None:
        if not self._policy.tolerates_no_signal:
            raise error
        self._signal_lost = True

    def _read(self, choice: Json, body: Json, signal: Signal | None) -> None:
        if not signal or not signal["rows"]:
            said = choice.get("text") or choice.get("token_ids") or choice.get("logprobs")
            if said or any(value for name, value in body.items() if name != "role"):
                raise NoSignal("The engine sent text with no rows.")
            if self._finished:
                if not self._decider:
                    raise NoSignal("The engine ended a reply without sending any rows.")
                self._decider.read([], last=True)
            return
        if not self._decider:
            self._bundle = signal["bundle"]
            if not (manifest := self._manifests.get(self._bundle or "")):
                raise NoSignal("The reply names a bundle whose canaries have not been passed.")
            self._decider = self._options.decider(self._bundle or "", manifest)
        if signal["bundle"] != self._bundle:
            raise NoSignal("The engine changed its bundle in the middle of a reply.")
        self._reasoned |= signal.get("in_reasoning", False)
        if "answer_at" in signal:
            self._decider.answer_at = signal["answer_at"]
        if self._chars is not None and len(signal.get("chars", ())) == len(signal["rows"]):
            self._chars += signal["chars"]
        else:
            self._chars = None
        self._decider.read(signal["rows"], self._finished)

    def _spans(self, decider: Decider) -> list[Span] | None:
        if (scores := decider.findings.token_scores) is None or self._chars is None:
            return None
        return doubtful_spans(scores, self._chars, self._said.getvalue(), decider.threshold)

    def _release(self) -> list[Json]:
        if self._policy.shadow or self._signal_lost:
            allowed = self.tokens
        elif not self._decider or not (allowed := self._may_send.tokens(self._decider, self._reasoned)):
            self._holds_all = self._may_send.holds_rest
            return []
        released = []
        while self._held and self._held[0][0] <= allowed:
            released.append(chunk := self._held.popleft()[1])
            self._text_sent, self._echoed = self._text_sent or bool(text_of(chunk)), None
        return released

    def _coverage(self, decider: Decider) -> Coverage:
        if self._calls_tool or not self._opening:
            return "no_answer"
        # Of reasoning that has no known end, no row is known to be the answer's.
        if not self._options.calibrated or (self._reasoned and not decider.answer_at):
            return "uncalibrated"
        if reasoning.is_inline(self._said.getvalue()):
            return "uncalibrated"
        return "unsure" if self._options.hides_reasoning and not decider.answer_at else "calibrated"

    @property
    def _is_json(self) -> bool:
        return self._options.structured or (not self._options.echoes and render.opens_like_json(self._opening))

    def _fixed_reply(self, text: str, finish_reason: str) -> Json:
        """Its shape follows the request alone: a client that would have taken prose reads only `content`."""
        options, last = self._options, self._held[-1][1]
        is_parsed = options.structured or options.parses_tool_calls
        chunk = render.fixed_reply(last, text, finish_reason, is_parsed, self._text_sent)
        choice = chunk["choices"][0]
        if self._echoed:
            choice["logprobs"] = echo.surviving_logprobs(self._echoed, None if options.only_echoes else text)
        if ranked := last["choices"][0].get("prompt_logprobs"):
            choice["prompt_logprobs"] = echo.surviving_ranks(ranked)
        return chunk
