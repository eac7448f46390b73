"""The embedded engine's process. `flinch engine` and `flinch serve` start it."""

import argparse
import secrets
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import uvicorn
from fastapi import Depends, FastAPI, Request, Response
from transformers.utils.logging import disable_progress_bar

from flinch_core.bundle.io import Bundle
from flinch_core.errors import ApiError, FlinchError
from flinch_core.protocol.contract import (
    CHAT_PATH,
    COMPLETIONS_PATH,
    HANDSHAKE_PATH,
    SCORE_PATH,
    Handshake,
    ModelFacts,
    ScoreRequest,
)
from flinch_core.protocol.http import EventResponse, make_app, read_request
from flinch_engines.embedded.engine import EmbeddedEngine
from flinch_engines.embedded.launch import parser
from flinch_engines.embedded.model import TappedModel
from flinch_engines.embedded.schema import EmbeddedChat, EmbeddedCompletion
from flinch_engines.reasoning_formats import FORMATS

_MAX_CACHE_BYTES = 4 * 2**30


def load(options: argparse.Namespace) -> EmbeddedEngine:
    bundle = Bundle.load(Path(options.probe)) if options.probe else None
    model = TappedModel(options.model, options.layer, options.dtype)
    if bundle:
        bundle.require_model(options.model, model.fingerprint)
    model.context = min(model.context, options.max_model_len or model.context)
    cache_bytes = min(model.free_memory() // 3, _MAX_CACHE_BYTES)
    cache_tokens = options.cache_tokens or cache_bytes // model.cache_bytes_per_token
    if cache_tokens < model.context:
        print(f"Memory limits the context to {cache_tokens} tokens. -- --cache-tokens N raises it.", file=sys.stderr)
    handshake = Handshake(
        engine="embedded",
        model=options.served_model_name or options.model,
        fingerprint=model.fingerprint,
        layer=options.layer,
        serves_residuals=options.allow_residuals,
        bundle=bundle.hash if bundle else None,
        manifest=bundle.manifest if bundle else None,
        takes_date=True,
        facts=ModelFacts(root=options.model, max_model_len=min(model.context, cache_tokens)),
        stops_at_harm=True,
    )
    return EmbeddedEngine(
        model, handshake, bundle, cache_tokens, options.api_key, FORMATS.get(options.reasoning_parser)
    )


def create_app(engine: EmbeddedEngine) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        engine.close()

    async def require_key(request: Request) -> None:
        """The handshake is also the health check, and a kubelet has no key."""
        sent = request.headers.get("authorization", "").encode()
        if engine.key and request.method != "GET" and not secrets.compare_digest(sent, f"Bearer {engine.key}".encode()):
            raise ApiError(401, "The engine's API key is missing or wrong.", code="invalid_api_key")

    app = make_app(lifespan=lifespan, openapi_url=None, dependencies=[Depends(require_key)])

    @app.get(HANDSHAKE_PATH)
    async def handshake() -> Handshake:
        return engine.report()

    @app.post(CHAT_PATH)
    async def chat(request: Request) -> Response:
        body, _ = await read_request(request, EmbeddedChat)
        return EventResponse(engine.chat(body), bool(body.stream))

    @app.post(COMPLETIONS_PATH)
    async def complete(request: Request) -> Response:
        body, _ = await read_request(request, EmbeddedCompletion)
        return EventResponse(engine.complete(body), bool(body.stream))

    @app.post(SCORE_PATH)
    async def score(request: Request) -> Response:
        body, _ = await read_request(request, ScoreRequest)
        return EventResponse(engine.score(body), stream=False)

    @app.post("/tokenize")
    @app.post("/detokenize")
    @app.post("/v1/embeddings")
    async def unsupported(request: Request) -> Response:
        raise ApiError(400, f"The embedded engine does not serve {request.url.path}. It needs vLLM.")

    return app


def main() -> None:
    options = parser().parse_args()
    disable_progress_bar()  # its lock starts a helper process, which reports a leak when the engine is stopped
    try:
        app = create_app(load(options))
    except FlinchError as error:
        sys.exit(str(error))
    uvicorn.run(
        app,
        uds=options.uds,
        host=options.host,
        port=options.port,
        log_level="warning",
        timeout_keep_alive=60,
        timeout_graceful_shutdown=2,
    )


if __name__ == "__main__":
    main()
