"""The endpoint plugin: the contract's routes in vLLM's API server.

vLLM logs and ignores a plugin that fails to import or to construct, so every check waits for the hooks.
"""

from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from pydantic import ValidationError

from flinch_core.errors import ApiError
from flinch_core.protocol.contract import HANDSHAKE_PATH, SCORE_PATH, ScoreRequest
from flinch_engines.vllm_plugin import settings


class Plugin:
    name = settings.NAME
    required_tasks = None  # so that a server which cannot chat is refused, and not silently left without the tap

    def attach_router(self, app: FastAPI) -> None:
        settings.require_supported_vllm()
        from vllm.entrypoints.serve.utils.api_utils import with_cancellation

        app.exception_handler(ApiError)(error_response)
        app.get(HANDSHAKE_PATH)(handshake)
        cancellable = with_cancellation(score)

        @app.post(SCORE_PATH)
        async def score_until_disconnect(request: Request) -> Response:
            try:
                asked = ScoreRequest.model_validate_json(await request.body())
            except ValidationError as error:
                raise ApiError.invalid(error.errors()) from None
            response: Response = await cancellable(asked, request)
            return response

    async def init_state(self, engine_client: Any, state: Any, args: Any) -> None:
        from flinch_engines.vllm_plugin.chat import TappedChat
        from flinch_engines.vllm_plugin.completions import TappedCompletions
        from flinch_engines.vllm_plugin.serving import ask_workers, watch_steps
        from flinch_engines.vllm_plugin.stopping import stop_at_harm

        served = await ask_workers(engine_client, state)
        if served.manifest:
            stop_at_harm(engine_client, served.manifest)
        state.flinch_progress = watch_steps(engine_client)
        state.flinch = TappedChat(state.openai_serving_chat, served)
        TappedCompletions(state.openai_serving_completion, served)


async def handshake(request: Request) -> Response:
    state = request.app.state
    return Response(
        state.flinch_progress.report(state.flinch.handshake).model_dump_json(), media_type="application/json"
    )


async def score(asked: ScoreRequest, request: Request) -> Response:
    return JSONResponse(await request.app.state.flinch.score(asked))


async def error_response(request: Request, error: ApiError) -> Response:
    return JSONResponse(error.body(), error.status)
