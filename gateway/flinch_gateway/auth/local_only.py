"""A gateway with no keys answers only requests that name this machine."""

import ipaddress

from fastapi import Request

from flinch_core.errors import ApiError
from flinch_gateway.state import GatewayState


def require_local(gateway: GatewayState, http: Request) -> None:
    """A web page can point its own name at 127.0.0.1, and then only the Host header gives it away."""
    if gateway.no_auth or not gateway.loaded.keyring.is_open:
        return
    host = http.headers.get("host", "localhost")
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0].lower()
    if not (name == "host.docker.internal" or is_loopback(name)):
        raise ApiError(403, "The Host header is not this machine. Behind a proxy, set keys or use --no-auth.")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
