"""The operator's routes, under /admin."""

from collections.abc import Awaitable, Callable
from typing import Any

from fastapi import FastAPI, Request, Response

from flinch_core.errors import ApiError
from flinch_core.protocol.http import json_response
from flinch_gateway.api.admin import categories, decisions, domains, label_csv, overview, playground, refusals
from flinch_gateway.api.monitoring import bears
from flinch_gateway.auth.local_only import require_local
from flinch_gateway.state import GatewayState

Handler = Callable[[GatewayState, Request], Awaitable[Any]]

ROUTES: dict[str, dict[str, Handler]] = {
    "/admin/domains": {"GET": domains.listed},
    "/admin/domains/{name}": {"GET": domains.get, "PUT": domains.put, "DELETE": domains.delete},
    "/admin/domains/{name}/history": {"GET": domains.history},
    "/admin/domains/{name}/rollback": {"POST": domains.rollback},
    "/admin/domains/{name}/curve": {"GET": domains.curve},
    "/admin/domains/{name}/categories/{category}": {"PUT": categories.put, "DELETE": categories.delete},
    "/admin/overview": {"GET": overview.get},
    "/admin/refusals": {"GET": refusals.download, "POST": refusals.review},
    "/admin/decisions": {"GET": decisions.latest},
    "/admin/feedback": {"POST": decisions.label},
    "/admin/export": {"GET": decisions.export},
    "/admin/audit": {"GET": label_csv.download, "POST": label_csv.upload},
    "/admin/playground": {"POST": playground.chat},
}


def add_routes(app: FastAPI, gateway: GatewayState) -> None:
    def guarded(path: str, handlers: dict[str, Handler]) -> Callable[[Request], Awaitable[Response]]:
        async def handle(http: Request) -> Response:
            http.scope["flinch"].route = path
            _admit(gateway, http)
            result = await handlers["GET" if http.method == "HEAD" else http.method](gateway, http)
            return result if isinstance(result, Response) else json_response(result)

        return handle

    for path, handlers in ROUTES.items():
        app.add_route(path, guarded(path, handlers), list(handlers))


def _admit(gateway: GatewayState, http: Request) -> None:
    require_local(gateway, http)
    if _is_cross_origin(http):
        raise ApiError(403, "A page from another origin may not use the admin routes.", code="cross_origin")
    if not bears(http, gateway.admin_token):
        message = "The Authorization header must be `Bearer` and the admin token (FLINCH_ADMIN_TOKEN)."
        raise ApiError(401, message, code="invalid_admin_token", headers={"www-authenticate": "Bearer"})


def _is_cross_origin(http: Request) -> bool:
    """The browser's own word comes first, as a proxy may have rewritten the Host header."""
    if site := http.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = http.headers.get("origin")
    return origin is not None and origin.partition("://")[2].lower() != http.headers.get("host", "").lower()
