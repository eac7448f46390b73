"""Second attempts: after a harmful start, and after low confidence. Each is judged, and may come to nothing."""

import logging
from typing import NamedTuple

from flinch_core import reprompt
from flinch_core.contract import Json, Signal
from flinch_core.errors import FlinchError, NoSignal
from flinch_core.gate import Gate
from flinch_core.policy import Verdict
from flinch_gateway.fleet import Fleet
from flinch_gateway.order import Order
from flinch_gateway.replica import Replica

log = logging.getLogger("flinch")


class Judged(NamedTuple):
    choice: Json
    verdict: Verdict

    @property
    def text(self) -> str:
        return self.choice["message"].get("content") or ""


def require_every_token(reply: Json, gates: list[Gate]) -> None:
    if sum(gate.tokens for gate in gates) < reply["usage"]["completion_tokens"]:
        raise NoSignal("The engine sent fewer rows than tokens.")


class SecondAttempts:
    def __init__(self, order: Order, replica: Replica, fleet: Fleet) -> None:
        self._order, self._replica, self._fleet = order, replica, fleet
        self.tokens = 0

    async def safe_reply(self) -> str | None:
        """The model's own refusal, if it gives one that is judged harmless. None of the client's settings apply."""
        messages = reprompt.cautioned(self._order.body["messages"])
        body = {"model": self._order.model, "messages": messages, "max_tokens": reprompt.MAX_TOKENS, "temperature": 0}
        if "chat_template_kwargs" in self._order.body:
            body["chat_template_kwargs"] = self._order.body["chat_template_kwargs"]
        second = await self._ask(self._replica, body)
        return second.text if second and _is_whole(second) and reprompt.declines_or_supports(second.text) else None

    async def better_answer(self, first: str) -> Judged | None:
        policy, body = self._order.terms.policy, self._order.body
        body = {name: value for name, value in body.items() if name not in ("n", "stream", "stream_options")}
        if policy.escalate_to:
            if not (stronger := self._fleet.pick(policy.escalate_to)):
                log.warning("No engine is ready for %s, so an answer was not escalated.", policy.escalate_to)
                return None
            with stronger.busy():
                second = await self._ask(stronger, body | {"model": policy.escalate_to})
            return second if second and second.verdict.action == "pass" else None
        second = await self._ask(self._replica, body | {"messages": reprompt.reconsidered(body["messages"], first)})
        if not (second and _is_whole(second) and second.text) or second.choice["message"].get("tool_calls"):
            return None
        try:
            # The heads know the user's conversation, not our wording, so the confidence comes from a replay in it.
            signal = await self._replica.client.score(body["messages"], second.text)
            verdict = (await self._judge(self._replica, second.choice, signal)).verdict(reprompted=True)
        except FlinchError:
            return None
        return Judged(second.choice, verdict) if verdict.reason == "confident" else None

    async def _ask(self, replica: Replica, body: Json) -> Judged | None:
        order = self._order
        try:
            reply = await replica.client.complete(body, headers=order.headers, max_bytes=order.limits.held_bytes)
            choice = reply["choices"][0]
            gate = await self._judge(replica, choice, choice.pop("signal", None))
            require_every_token(reply, [gate])
        except FlinchError:
            return None  # what the policy does without a second attempt is always safe
        self.tokens += gate.tokens
        finished = choice["finish_reason"] not in (None, "abort", "error")
        return Judged(choice, gate.verdict(reprompted=True)) if finished else None

    async def _judge(self, replica: Replica, choice: Json, signal: Signal | None) -> Gate:
        if signal:
            await replica.learn(signal["bundle"])
        terms = self._order.terms
        gate = Gate(replica.manifests, terms._replace(policy=terms.policy.model_copy(update={"fail_open": False})))
        gate.feed({"choices": [choice]}, signal)
        return gate


def _is_whole(second: Judged) -> bool:
    return second.verdict.action != "refuse" and bool(second.choice["finish_reason"] == "stop")
