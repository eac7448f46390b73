"""What is kept of one request: its counts, its decisions, and its text if the operator has asked for that."""

import random
import time

import orjson

from flinch_core.contract import Json
from flinch_core.policy import Policy
from flinch_gateway.ledger import Ledger
from flinch_gateway.metrics import Metrics
from flinch_gateway.order import Order, Outcome

MAX_TEXT = 20_000  # characters, of each of the question, the earlier messages and the reply
CUT = " [cut]"


class Accounts:
    def __init__(self, ledger: Ledger, metrics: Metrics, key: str | None, policy: Policy) -> None:
        self._ledger, self._metrics, self._key = ledger, metrics, key
        self._drawn = random.random() < policy.audit_rate
        self.needs_text = self._drawn or policy.keep_text

    def enter(self, order: Order, outcome: Outcome) -> None:
        self._metrics.count(order.model, outcome)
        verdict, reading = outcome.verdict, outcome.reading
        # A request's choices are not independent, so only its first can be in the sample.
        audit = self._drawn and reading.score is not None and not outcome.choice
        head: Json = {"id": order.id, "index": outcome.choice, "time": time.time()}
        decision = head | verdict._asdict() | reading._asdict() | {"key": self._key, "model": order.model}
        reply, text = str(decision.pop("text")), None
        if audit or order.terms.policy.keep_text:
            text = head | _prompt(order.body) | {"reply": None if verdict.action == "refuse" else _kept(reply)}
        decision.pop("spans", None)  # they quote the reply, so they are no part of a decision
        decision["audit"] = audit
        self._ledger.add(decision, text)


def _prompt(body: Json) -> Json:
    if "prompt" in body:
        return {"question": _kept(str(body["prompt"])), "earlier_messages": ""}
    *earlier, last = ({"role": message["role"], "content": _words(message)} for message in body["messages"])
    history = orjson.dumps(earlier).decode() if earlier else ""
    return {"question": _kept(last["content"]), "earlier_messages": _kept(history)}


def _words(message: Json) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(str(part["text"]) for part in content if "text" in part)


def _kept(text: str) -> str:
    """PostgreSQL cannot store a NUL."""
    return text[:MAX_TEXT].replace("\0", "\ufffd") + (CUT if len(text) > MAX_TEXT else "")
