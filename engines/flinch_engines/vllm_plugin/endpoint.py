"""The endpoint plugin: the contract's routes in vLLM's API server.

vLLM logs and ignores a plugin that fails to import or to construct, so every check waits for the hooks.
"""

from functools import partial
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from pydantic import ValidationError

from flinch_core.errors import ApiError
from flinch_core.protocol.contract import HANDSHAKE_PATH, HARM_STOP, SCORE_PATH, ScoreRequest
from flinch_engines.harm_stop import stop_condition
from flinch_engines.progress import Progress
from flinch_engines.vllm_plugin import adapter, settings
from flinch_engines.vllm_plugin.chat import TappedChat
from flinch_engines.vllm_plugin.completions import TappedCompletions
from flinch_engines.vllm_plugin.startup_checks import agreed_handshake, require_supported


class Plugin:
    name = settings.NAME
    required_tasks = None  # so that a server which cannot chat is refused, and not silently left without the tap

    def attach_router(self, app: FastAPI) -> None:
        settings.require_supported_vllm()
        app.exception_handler(ApiError)(error_response)
        app.get(HANDSHAKE_PATH)(handshake)
        cancellable = adapter.cancellable(score)

        @app.post(SCORE_PATH)
        async def score_until_disconnect(request: Request) -> Response:
            try:
                asked = ScoreRequest.model_validate_json(await request.body())
            except ValidationError as error:
                raise ApiError.invalid(error.errors()) from None
            response: Response = await cancellable(asked, request)
            return response

    async def init_state(self, engine_client: Any, state: Any, args: Any) -> None:
        frontend = adapter.Frontend(engine_client, state)
        require_supported(frontend.config)
        agreed = agreed_handshake(await frontend.ask_workers("flinch_handshake"))
        # Offline, the workers know the model only by its folder.
        served = agreed.model_copy(
            update={"model": frontend.model_name, "facts": frontend.facts, "stops_at_harm": True}
        )
        if served.manifest:
            frontend.stop_whole_replies(partial(stop_condition, served.manifest), HARM_STOP)
        state.flinch_progress = Progress()
        frontend.on_step(state.flinch_progress.step)
        state.flinch = TappedChat(frontend.chat, served)
        TappedCompletions(frontend.completions, served)


async def handshake(request: Request) -> Response:
    state = request.app.state
    return Response(
        state.flinch_progress.report(state.flinch.handshake).model_dump_json(), media_type="application/json"
    )


async def score(asked: ScoreRequest, request: Request) -> Response:
    return JSONResponse(await request.app.state.flinch.score(asked))


async def error_response(request: Request, error: ApiError) -> Response:
    return JSONResponse(error.body(), error.status)
