"""The gateway's routes. There are no others, so nothing reaches an engine by a path that is not listed here."""

import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager

from fastapi import FastAPI, Request, Response
from pydantic import BaseModel
from starlette.types import ASGIApp, Receive, Scope, Send

from flinch_core.errors import ApiError
from flinch_core.protocol.contract import CHAT_PATH, COMPLETIONS_PATH
from flinch_core.protocol.http import error_response, json_response, make_app
from flinch_core.types import Json
from flinch_gateway import console
from flinch_gateway.api import admin, cors, influence, model_names, openapi, responses, schemas
from flinch_gateway.api.field_rule import RuledRequest
from flinch_gateway.api.monitoring import Monitoring
from flinch_gateway.auth import signed_ids
from flinch_gateway.pipeline.context import RequestContext
from flinch_gateway.state import GatewayState
from flinch_gateway.store import labels

RESPONSES_PATH = "/v1/responses"
FEEDBACK_PATH = "/v1/feedback"
EMBEDDINGS_PATH = "/v1/embeddings"
_RELAYED: dict[str, type[RuledRequest]] = {
    EMBEDDINGS_PATH: schemas.Embedding,
    "/tokenize": schemas.Tokenize,
    "/detokenize": schemas.Detokenize,
}


class Routes:
    def __init__(self, gateway: GatewayState) -> None:
        self._gateway, self._started = gateway, int(time.time())

    def app(self, lifespan: Callable[[FastAPI], AbstractAsyncContextManager[None]]) -> ASGIApp:
        app = make_app(lifespan=lifespan, openapi_url=None)
        posts = {CHAT_PATH: self.chat, COMPLETIONS_PATH: self.completions, RESPONSES_PATH: self.responses}
        posts |= {FEEDBACK_PATH: self.feedback, influence.PATH: self.influence}
        gets = {"/v1/models": self.models, "/healthz": self.healthz}
        monitoring = Monitoring(self._gateway)
        gets |= {"/readyz": monitoring.readyz, "/metrics": monitoring.metrics}
        gets |= {"/health": monitoring.health, "/ping": monitoring.health, "/version": monitoring.version}
        for path, handler in (posts | dict.fromkeys(_RELAYED, self.relay)).items():
            app.add_route(path, handler, ["POST"])
        for path, getter in (gets | {"/v1/models/{name:path}": self.model}).items():
            app.add_route(path, getter)
        bodies: dict[str, type[BaseModel]] = {
            CHAT_PATH: schemas.ChatCompletionRequest,
            COMPLETIONS_PATH: schemas.CompletionRequest,
            **_RELAYED,
        }
        bodies |= {RESPONSES_PATH: responses.ResponsesRequest, FEEDBACK_PATH: schemas.Feedback}
        bodies[influence.PATH] = influence.InfluenceRequest
        app.add_route("/openapi.json", lambda _: json_response(openapi.document(bodies, list(gets))))
        admin.add_routes(app, self._gateway)
        console.add_routes(app)
        return cors.for_listed_origins(_with_shortcuts(app, posts), self._gateway)

    async def chat(self, http: Request) -> Response:
        context = RequestContext(self._gateway, http, CHAT_PATH)
        request, fields = await context.read(schemas.ChatCompletionRequest)
        return context.reply(context.chat(request, fields), request.stream)

    async def completions(self, http: Request) -> Response:
        context = RequestContext(self._gateway, http, COMPLETIONS_PATH)
        request, fields = await context.read(schemas.CompletionRequest)
        echo = {"echoes": bool(request.echo), "only_echoes": bool(request.echo) and request.max_tokens == 0}
        events = context.generate(COMPLETIONS_PATH, request, fields, calibrated=False, **echo)
        return context.reply(events, request.stream)

    async def responses(self, http: Request) -> Response:
        context = RequestContext(self._gateway, http, RESPONSES_PATH)
        request, chat, fields = await responses.read(await context.read_json(), context.turn)
        events = responses.translate(request, context.chat(chat, fields))
        return context.reply(events, request.stream, named=True)

    async def feedback(self, http: Request) -> Response:
        context, store = RequestContext(self._gateway, http, FEEDBACK_PATH), self._gateway.store
        given, _ = await context.read(schemas.Feedback)
        await store.share_secret()
        await store.database.read(signed_ids.check, given.id, given.index, context.caller.name)
        await store.database.write(labels.put, "user", [given.model_dump()])
        await store.after_labels()
        return json_response({"object": "flinch.feedback", **given.model_dump()})

    async def influence(self, http: Request) -> Response:
        context = RequestContext(self._gateway, http, influence.PATH)
        request, fields = await context.read(influence.InfluenceRequest)
        check = influence.InfluenceEndpoint(context, request, fields, self._gateway.without_notices)
        return context.reply(check.events(), stream=False)

    async def relay(self, http: Request) -> Response:
        context = RequestContext(self._gateway, http, path := http.scope["path"])
        request, fields = await context.read(_RELAYED[path])
        model, _, dispatcher = context.route(request.model, generates=path != EMBEDDINGS_PATH)
        body = context.engine_body(request, fields, model)
        return context.reply(dispatcher.relay(path, body, context.slot), stream=False)

    async def models(self, http: Request) -> Response:
        listed = model_names.listed(self._gateway.pool.models, RequestContext(self._gateway, http, "/v1/models").caller)
        return json_response({"object": "list", "data": list(map(self._card, listed))})

    async def model(self, http: Request) -> Response:
        RequestContext(self._gateway, http, "/v1/models/{name}").route(name := http.path_params["name"])
        return json_response(self._card(name))

    async def healthz(self, _: Request) -> Response:
        return json_response({"status": "ok"})

    def _card(self, name: str) -> Json:
        pool = self._gateway.pool
        facts = pool.facts(name if name in pool.models else name.rpartition("@")[0])
        card = {"id": name, "object": "model", "created": self._started, "owned_by": "flinch"}
        return card | {"root": facts.root, "parent": None, "max_model_len": facts.max_model_len}


def _with_shortcuts(app: ASGIApp, posts: Mapping[str, Callable[[Request], Awaitable[Response]]]) -> ASGIApp:
    """These go straight to their handlers, as each token of a stream would pass through a dozen of FastAPI's layers."""

    async def dispatch(scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST" or not (handler := posts.get(scope["path"])):
            return await app(scope, receive, send)
        try:
            response = await handler(Request(scope, receive))
        except ApiError as error:
            response = error_response(error)
        await response(scope, receive, send)

    return dispatch
