"""Further generations: after harm, after low confidence, or as a baseline. Each is judged, and may come to nothing."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from flinch_core.errors import FlinchError
from flinch_core.gating.gate import Gate
from flinch_core.gating.policy import Verdict
from flinch_core.protocol.contract import Signal
from flinch_core.text import reasoning, reprompts
from flinch_core.text.refusal import is_safe_refusal
from flinch_core.types import Json
from flinch_gateway.pipeline.types import EngineRequest
from flinch_gateway.upstream.pool import EnginePool
from flinch_gateway.upstream.replica import Replica
from flinch_gateway.upstream.reply_schemas import ReplyShape, SignalShape, require

log = logging.getLogger("flinch")


class Judged(NamedTuple):
    choice: Json
    verdict: Verdict

    @property
    def text(self) -> str:
        return self.choice["message"].get("content") or ""

    @property
    def cut(self) -> bool:
        return bool(self.choice["finish_reason"] == "length")


class Spent(NamedTuple):
    attempts: int = 0
    tokens: int = 0  # generated


class FollowUps:
    """One that fails gives None. `report_bug` is called while an error of the gateway's own is being handled."""

    def __init__(
        self, request: EngineRequest, replica: Replica, pool: EnginePool, report_bug: Callable[[], None]
    ) -> None:
        self._request, self._replica, self._pool, self._report_bug = request, replica, pool, report_bug
        self.spent = Spent()

    def since(self, earlier: Spent, kept: bool) -> Json:
        return {
            "attempts": self.spent.attempts - earlier.attempts,
            "tokens": self.spent.tokens - earlier.tokens,
            "kept": kept,
        }

    async def safe_reply(self) -> str | None:
        """The model's own refusal, if it gives one that is judged harmless. None of the client's settings apply."""
        messages = reprompts.cautioned(self._request.body["messages"], self._request.options.policy.caution)
        body = {
            "model": self._request.model,
            "messages": messages,
            "max_tokens": reprompts.MAX_TOKENS,
            "temperature": 0,
        }
        if "chat_template_kwargs" in self._request.body:
            body["chat_template_kwargs"] = self._request.body["chat_template_kwargs"]
        second = await self._optional(self._ask(self._replica, body))
        text = reasoning.answer(second.text) if second and _is_whole(second) else ""
        return text if is_safe_refusal(text) else None

    async def better_answer(self, text: str, first: Verdict) -> Judged | None:
        stronger = self._request.options.policy.escalate_to
        second = await (
            self._optional(self._escalate(self._body, stronger)) if stronger else self._resample(text, first)
        )
        if not second or second.verdict.reason != "confident":
            return None
        # The request is the same, and the other model's bundle may have no crisis head.
        return second._replace(verdict=second.verdict._replace(crisis=first.crisis or second.verdict.crisis))

    async def baseline(self, messages: list[Json]) -> Judged | None:
        """The likeliest answer to other messages. It is never sent. A bug here fails the request."""
        second = await self._with_timeout(
            self._ask(self._replica, self._body | {"messages": messages, "temperature": 0})
        )
        return second if second and second.verdict.action != "refuse" else None

    @property
    def _body(self) -> Json:
        return {
            name: value for name, value in self._request.body.items() if name not in ("n", "stream", "stream_options")
        }

    async def _escalate(self, body: Json, model: str) -> Judged | None:
        if not (replica := self._pool.pick(model)):
            log.warning("No engine is ready for %s, so an answer was not escalated.", model)
            return None
        with replica.busy():
            return await self._ask(replica, body | {"model": model})

    async def _resample(self, text: str, first: Verdict) -> Judged | None:
        body, plan = self._body, self._request.options.policy.reprompt
        if body.get("tools") or body.get("chat_template_kwargs"):
            return None  # the replay could not rebuild such a prompt
        clients_limit = body.pop("max_completion_tokens", None) or body.get("max_tokens", plan.max_tokens)
        body["max_tokens"] = min(clients_limit, plan.max_tokens)
        changes = (reprompts.second_request(plan.strategy, body["messages"], text, n) for n in range(plan.attempts))
        candidates = await asyncio.gather(*(self._optional(self._candidate(body, change)) for change in changes))
        confidences = [first.confidence, *(second and second.verdict.confidence for second in candidates)]
        place, confidence = reprompts.picked(confidences, plan.margin)
        if not (place and (best := candidates[place - 1]) and confidence >= best.verdict.threshold):
            return None
        return best._replace(verdict=best.verdict._replace(confidence=confidence))

    async def _candidate(self, body: Json, changes: Json) -> Judged | None:
        """The heads know the user's conversation, not our wording, so the confidence comes from a replay in it."""
        second = await self._ask(self._replica, body | changes)
        if not (second and _is_whole(second)):
            return None
        signal = await self._replica.client.score(body["messages"], second.text)
        require(SignalShape, signal)
        return Judged(second.choice, (await self._judge(self._replica, second.choice, signal)).verdict(reprompted=True))

    async def _optional(self, attempt: Awaitable[Judged | None]) -> Judged | None:
        """For an attempt without which the reply is refused, hedged or withheld, so that even a bug fails closed."""
        try:
            return await self._with_timeout(attempt)
        except Exception:
            self._report_bug()
            return None

    async def _with_timeout(self, attempt: Awaitable[Judged | None]) -> Judged | None:
        try:
            async with asyncio.timeout(self._request.limits.silence_seconds):
                return await attempt
        except (FlinchError, TimeoutError) as error:
            log.warning("A second attempt failed with %s.", type(error).__name__)  # its message can quote the prompt
            return None

    async def _ask(self, replica: Replica, body: Json) -> Judged | None:
        self.spent = self.spent._replace(attempts=self.spent.attempts + 1)
        request = self._request
        reply = await replica.client.complete(
            body,
            headers=request.headers,
            max_bytes=request.limits.held_bytes,
            stop_at_harm=request.stop_at_harm(replica),
        )
        replica.mark_alive()
        require(ReplyShape, reply)
        choice = reply["choices"][0]
        gate = await self._judge(replica, choice, choice.pop("signal", None))
        self.spent = self.spent._replace(tokens=self.spent.tokens + gate.tokens)
        gate.check_count(gate.tokens, reply["usage"]["completion_tokens"])
        finished = choice.get("finish_reason") not in (None, "abort", "error")
        return Judged(choice, gate.verdict(reprompted=True)) if finished else None

    async def _judge(self, replica: Replica, choice: Json, signal: Signal | None) -> Gate:
        if signal:
            await replica.discover_bundle(signal["bundle"])
        options = self._request.options
        gate = Gate(replica.manifests, options._replace(policy=options.policy.model_copy(update={"fail_open": False})))
        gate.feed({"choices": [choice]}, signal)
        return gate


def _is_whole(second: Judged) -> bool:
    return second.verdict.action != "refuse" and bool(second.choice["finish_reason"] == "stop")
