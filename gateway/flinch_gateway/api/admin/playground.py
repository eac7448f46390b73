"""A gated stream with each token's signal. It is neither counted nor stored, as it is not traffic."""

from fastapi import Request, Response

from flinch_core.errors import ApiError
from flinch_core.protocol.http import validate
from flinch_gateway.api import schemas
from flinch_gateway.pipeline.context import Call
from flinch_gateway.state import Gateway


async def chat(gateway: Gateway, http: Request) -> Response:
    call = Call(gateway, http, "/admin/playground", as_operator=True)
    request, fields = await call.read(schemas.Chat)
    if request.choices > 1:
        raise ApiError(400, "n: the playground shows one choice.", param="n")
    fields |= {"stream": True}
    return call.reply(call.chat(validate(schemas.Chat, fields), fields), stream=True)
