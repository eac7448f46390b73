"""A gated stream with each token's signal. It is neither counted nor stored, as it is not traffic."""

from fastapi import Request, Response

from flinch_core.errors import ApiError
from flinch_core.protocol.http import validate
from flinch_gateway.api import schemas
from flinch_gateway.pipeline.context import RequestContext
from flinch_gateway.state import GatewayState


async def chat(gateway: GatewayState, http: Request) -> Response:
    context = RequestContext(gateway, http, "/admin/playground", as_operator=True)
    request, fields = await context.read(schemas.ChatCompletionRequest)
    if request.choices > 1:
        raise ApiError(400, "n: the playground shows one choice.", param="n")
    fields |= {"stream": True}
    return context.reply(context.chat(validate(schemas.ChatCompletionRequest, fields), fields), stream=True)
