"""From an HTTP request to the request that goes to an engine."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import partial

from fastapi import Request
from pydantic import BaseModel

from flinch_core.errors import ApiError
from flinch_core.gating.gate import GateOptions
from flinch_core.gating.policy import Policy
from flinch_core.influence import anchors
from flinch_core.protocol.contract import CHAT_PATH
from flinch_core.protocol.http import LARGE_BYTES, EventResponse, read_json, read_request
from flinch_core.text.conversation import Conversation
from flinch_core.types import Json
from flinch_gateway.api import model_names, refusal_errors, schemas, template_kwargs
from flinch_gateway.api.field_rule import RuledRequest
from flinch_gateway.auth.keys import Caller
from flinch_gateway.auth.local_only import require_local
from flinch_gateway.pipeline.dispatch import Dispatcher
from flinch_gateway.pipeline.recorder import DecisionRecorder
from flinch_gateway.pipeline.types import AnchorSpans, EngineRequest
from flinch_gateway.server.admission import Slot
from flinch_gateway.state import GatewayState
from flinch_gateway.telemetry.request_log import RequestLog

MAX_ANCHOR_SPANS = 8
HUGE_BYTES = 2**21


class RequestContext:
    """One request from a caller who has been let in, under the config that was in force when it arrived."""

    slot: Slot  # once it has been read

    def __init__(self, gateway: GatewayState, http: Request, route: str, as_operator: bool = False) -> None:
        self._gateway, self._http, (self._config, keyring) = gateway, http, gateway.loaded
        self._record: RequestLog = http.scope["flinch"]
        self._record.route = route
        require_local(gateway, http)
        self._as_operator, self._thresholds = as_operator, gateway.thresholds.domains
        self.caller: Caller = keyring.anyone if as_operator else keyring.identify(http.headers.get("authorization", ""))
        self._record.key = self.caller.name

    async def read[Model: BaseModel](self, shape: type[Model]) -> tuple[Model, Json]:
        return await read_request(self._http, shape, self._config.limits.body_bytes, self._admit())

    async def read_json(self) -> Json:
        return await read_json(self._http, self._config.limits.body_bytes, self._admit())

    def _admit(self) -> Slot:
        held, limits = self._record.held, self._config.limits
        is_shared = len(self._config.keys) > 1
        self.slot = held.enter_context(self._gateway.admission.slot(limits, self.caller.name, is_shared))
        held.enter_context(self._gateway.rate_limiter.admitted(self.caller))
        return self.slot

    async def turn(self) -> None:
        """Await it before a step whose time grows with the request."""
        await self.slot.turn()

    def charge(self, at_once: int, in_all: int) -> None:
        """Count each generation as a request, all of them or none."""
        if in_all > 1:
            self.slot.hold_generations(at_once)
            self._record.held.enter_context(self._gateway.rate_limiter.widened(self.caller, at_once, in_all))

    def policy(self, domain: str) -> Policy:
        return self._thresholds[domain].policy

    def route(self, name: str | None, generates: bool = True) -> tuple[str, str, Dispatcher]:
        """With no `name`, it is the caller's only model that `generates`, or its only one that does not."""
        gateway, pool, record = self._gateway, self._gateway.pool, self._record
        name = name or model_names.only_model(pool.models, self.caller, generates)
        known = name in pool.models or name.rpartition("@")[0] in pool.models
        if not known and (not pool.replicas or any(replica.model not in pool.models for replica in pool.replicas)):
            gateway.metrics.fail("", "not_ready")  # it may be the model of an engine that has not been checked yet
            others = ", ".join(filter(self.caller.may_use, pool.models)) or "none yet"
            raise ApiError(503, f"No engine is ready to serve this model. Known models: {others}.", code="not_ready")
        model, domain = model_names.resolve_model_and_domain(
            name, self._http.headers.getlist(model_names.DOMAIN_HEADER), pool.models, self.caller
        )
        record.model, record.domain = model, domain
        return model, domain, Dispatcher(model, self._config.limits, pool, gateway.metrics, record)

    def engine_body(self, request: RuledRequest, fields: Json, model: str) -> Json:
        body = request.forwarded(fields)
        body["model"] = model
        given = body.pop(template_kwargs.FIELD, None)
        if given and (kept := template_kwargs.allowed(given, self._config.allowed_template_kwargs)):
            body[template_kwargs.FIELD] = kept
        return body

    def chat(
        self, request: schemas.ChatCompletionRequest, fields: Json, measured: bool = False
    ) -> AsyncGenerator[list[Json]]:
        messages = self._gateway.without_notices(fields["messages"])
        traits = {
            "calibrated": request.is_text,
            "hides_reasoning": request.include_reasoning is False,
            "hides_tool_calls": bool(request.tools and (request.logprobs or request.return_token_ids)),
            "parses_tool_calls": request.parses_tool_calls,
            "measured": measured,
        }
        return self.generate(CHAT_PATH, request, fields | {"messages": messages}, **traits)

    def generate(
        self, path: str, request: schemas.GenerationParams, fields: Json, **traits: bool
    ) -> AsyncGenerator[list[Json]]:
        model, domain, dispatcher = self.route(request.model)
        if not self._gateway.pool.models[model]:
            raise ApiError(400, f"model: {model} is an embedding model.", param="model")
        body = self.engine_body(request, fields, model)
        as_errors = refusal_errors.are_wanted(self._http.headers) and not traits.get("measured")
        if not traits.get("measured"):  # a measurement is charged as a whole
            self.charge(request.choices, request.choices)
        dial, store, key, traced = self._thresholds[domain], self._gateway.store, self.caller.name, self._as_operator
        recorder = DecisionRecorder(store, self._gateway.metrics, key, dial.policy)
        anchor_spans = self._anchor_spans(body) if dial.policy.check_influence and not traits.get("measured") else None
        keeps_text = recorder.needs_text or bool(anchor_spans)
        conversation = Conversation(body["messages"] if path == CHAT_PATH else [])
        options = GateOptions(
            domain,
            dial.policy,
            request.structured,
            tune=dial.tune,
            keeps_text=keeps_text,
            conversation=conversation,
            **traits,
        )
        id = store.ids.mint("chatcmpl" if path == CHAT_PATH else "cmpl", key, request.choices)
        headers, limits = self._record.headers, self._config.limits
        engine_request = EngineRequest(
            id,
            path,
            body,
            headers,
            request.choices,
            request.wants_usage,
            options,
            limits,
            traced,
            anchor_spans,
            self.slot,
        )
        events = dispatcher.generate(engine_request, None if traced else recorder)
        if as_errors:
            events = refusal_errors.raising(events)
        return self._in_turns(events, conversation) if self.slot.size > LARGE_BYTES else events

    def reply(self, events: AsyncGenerator[list[Json]], stream: bool | None, named: bool = False) -> EventResponse:
        return EventResponse(
            events, bool(stream), named=named, seconds=self._config.limits.request_seconds, budget=self.slot
        )

    async def _in_turns(
        self, events: AsyncGenerator[list[Json]], conversation: Conversation
    ) -> AsyncGenerator[list[Json]]:
        """A large request is slow to write to the engine, and a reply can repeat all of it."""
        async with aclosing(events):
            await self.turn()
            for _ in conversation.steps():
                await self.turn()
            async for batch in events:
                if self.slot.size > HUGE_BYTES:  # other streams never wait between tokens
                    await self.turn()
                yield batch

    def _anchor_spans(self, body: Json) -> AnchorSpans | None:
        last = body.get("messages", [{}])[-1]
        if last.get("role") != "user" or not (spans := anchors.find_attributed_anchors(last, MAX_ANCHOR_SPANS)):
            return None
        # On credit, or a caller at its limit would get answers that were never checked.
        return AnchorSpans(spans, partial(self._gateway.rate_limiter.spend, self.caller, 1, on_credit=True))
