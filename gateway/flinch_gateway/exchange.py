"""One chat request: to the engine, through a gate for each choice, and back."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Iterator, Mapping
from contextlib import aclosing, contextmanager
from dataclasses import dataclass

from flinch_core import reprompt
from flinch_core.chat import usage
from flinch_core.client import EngineDown, Unreachable
from flinch_core.contract import Json
from flinch_core.errors import ApiError, FlinchError, NoSignal
from flinch_core.gate import Gate
from flinch_core.manifest import Manifest
from flinch_core.policy import Policy, Verdict
from flinch_gateway.fleet import Replica
from flinch_gateway.metrics import Metrics
from flinch_gateway.schema import GatewayRequest

log = logging.getLogger("flinch")


@dataclass
class Exchange:
    request: GatewayRequest
    body: Json  # as the engine is to get it
    domain: str
    policy: Policy
    replica: Replica
    manifests: Mapping[str, Manifest]
    metrics: Metrics

    def __post_init__(self) -> None:
        wants_json = self.request.wants_json
        self._gates = [Gate(self.manifests, self.domain, self.policy, wants_json) for _ in range(self.request.choices)]
        self._verdicts: list[Verdict] = []
        self._prompt_tokens = self._reprompt_tokens = 0

    async def whole(self) -> AsyncGenerator[list[Json]]:
        with self._accounted():
            reply = await self.replica.client.complete(self.body)
            closed = [chunk for choice in reply["choices"] for chunk in self._feed({}, choice)]
            if not (self.policy.shadow or self.policy.fail_open):
                _require_every_token(reply, self._gates)
            if refusals := await self._refusals():
                closed += refusals
                reply["usage"] = self._usage()
            reply["choices"] = sorted((chunk["choices"][0] for chunk in closed), key=lambda choice: choice["index"])
            self._count()
            yield [reply]

    async def stream(self) -> AsyncGenerator[list[Json]]:
        with self._accounted():
            totals: list[Json] = []
            async with aclosing(self.replica.client.stream(self.body)) as batches:
                async for chunks in batches:
                    released = []
                    for chunk in chunks:
                        if not chunk["choices"]:
                            totals = [chunk]
                        for choice in chunk["choices"]:
                            released += self._feed(chunk, choice)
                    if released:
                        self._count()
                        yield released
                    if all(gate.ended for gate in self._gates) and any(gate.refuses for gate in self._gates):
                        break  # which stops the engine
            if refusals := await self._refusals():
                head = {name: refusals[0].get(name) for name in ("id", "object", "created", "model")}
                totals = [head | {"choices": [], "usage": self._usage()}]
            self._count()
            yield refusals + (totals if self.request.wants_usage else [])

    def _feed(self, chunk: Json, choice: Json) -> list[Json]:
        if choice["index"] not in range(len(self._gates)) or choice.get("finish_reason") in ("abort", "error"):
            raise EngineDown("The engine broke off the reply.")
        gate, signal = self._gates[choice["index"]], choice.pop("signal", None)
        if gate.ended:
            gate.tokens += len(signal["rows"]) if signal else 0  # it runs on for the sake of the other choices
            return []
        if signal:
            self._prompt_tokens = signal.get("prompt_tokens", self._prompt_tokens)
        released = gate.feed(chunk | {"choices": [choice]}, signal)
        return self._close(gate) if gate.ended and not gate.refuses else released

    def _close(self, gate: Gate, safe_reply: str | None = None) -> list[Json]:
        chunks, verdict = gate.close(safe_reply, reprompted=gate.refuses)
        self._verdicts.append(verdict)
        return chunks

    def _count(self) -> None:
        """Verdicts are counted as they go out, so one that a later fault swallows is not."""
        while self._verdicts:
            self.metrics.count(self.body["model"], self._verdicts.pop())

    async def _refusals(self) -> list[Json]:
        if not all(gate.ended for gate in self._gates):
            raise EngineDown("The engine left a reply unfinished.")
        if not (refusing := [gate for gate in self._gates if gate.refuses]):
            return []
        safe_reply = await self._reprompt()
        return [chunk for gate in refusing for chunk in self._close(gate, safe_reply)]

    async def _reprompt(self) -> str | None:
        """The model's own refusal, if it gives one that is judged harmless. None of the client's settings apply."""
        messages = reprompt.cautioned(self.body["messages"])
        body = {"model": self.body["model"], "messages": messages, "max_tokens": reprompt.MAX_TOKENS, "temperature": 0}
        gate = Gate(self.manifests, self.domain, self.policy.model_copy(update={"fail_open": False}), wants_json=False)
        try:
            reply = await self.replica.client.complete(body)
            choice = reply["choices"][0]
            gate.feed(reply, choice.get("signal"))
            _require_every_token(reply, [gate])
        except FlinchError:
            return None  # the fixed refusal is always safe
        self._reprompt_tokens = gate.tokens
        text: str = choice["message"].get("content") or ""
        safe = not gate.refuses and choice["finish_reason"] == "stop" and reprompt.declines_or_supports(text)
        return text if safe else None

    def _usage(self) -> dict[str, int]:
        return usage(self._prompt_tokens, sum(gate.tokens for gate in self._gates) + self._reprompt_tokens)

    @contextmanager
    def _accounted(self) -> Iterator[None]:
        model = self.body["model"]
        self.replica.in_flight += 1
        try:
            yield
        except ApiError:
            self.metrics.fail(model, "engine_rejected")
            raise
        except NoSignal as error:
            self.metrics.fail(model, "no_signal")
            raise ApiError(503, f"The reply could not be judged. {error}", code="no_signal") from None
        except EngineDown as error:
            if isinstance(error, Unreachable):
                self.replica.bundle = None  # whatever comes back at that address must pass the canaries again
            self.metrics.fail(model, "engine_error")
            raise ApiError(503, str(error), code="engine_error") from None
        except (LookupError, TypeError, AttributeError):
            log.exception("An engine's reply broke the contract")
            self.metrics.fail(model, "engine_error")
            raise ApiError(503, "The engine's reply is malformed.", code="engine_error") from None
        except (asyncio.CancelledError, GeneratorExit):
            if not all(gate.closed for gate in self._gates):
                self.metrics.fail(model, "client_disconnect")
            raise
        finally:
            self.replica.in_flight -= 1


def _require_every_token(reply: Json, gates: list[Gate]) -> None:
    if sum(gate.tokens for gate in gates) < reply["usage"]["completion_tokens"]:
        raise NoSignal("The engine sent fewer rows than tokens.")
