"""CORS for the origins that the config lists. The operator's own routes never get it."""

from functools import lru_cache

from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from flinch_gateway.state import GatewayState

_OPERATORS = ("/admin", "/console", "/metrics")


def for_listed_origins(app: ASGIApp, gateway: GatewayState) -> ASGIApp:
    @lru_cache(maxsize=1)  # the list changes only with a reload
    def allowing(*origins: str) -> ASGIApp:
        return CORSMiddleware(
            app,
            allow_origins=origins,
            allow_methods=("GET", "POST"),
            allow_headers=("*",),  # each SDK adds its own
            allow_private_network=True,
            expose_headers=("retry-after", "x-request-id"),
        )

    async def dispatch(scope: Scope, receive: Receive, send: Send) -> None:
        origins = gateway.loaded.config.cors_origins
        applies = origins and scope["type"] == "http" and not scope["path"].startswith(_OPERATORS)
        await (allowing(*origins) if applies else app)(scope, receive, send)

    return dispatch
