"""The routes that monitoring reads, such as /metrics and /readyz, and how much of them each caller may see."""

import hmac
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version

from fastapi import Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Metric, generate_latest

from flinch_core.errors import ApiError, FlinchError
from flinch_core.protocol.http import json_response
from flinch_gateway.auth.keys import MIN_KEY_LENGTH, digest
from flinch_gateway.auth.local_only import require_local
from flinch_gateway.state import GatewayState

TOKEN_VARIABLE = "FLINCH_METRICS_TOKEN"
# Read before and after a request, it gives that request's score, which is all that tuning a jailbreak needs.
_HARM_SCORE = "flinch_harm_score"


def metrics_token() -> str:
    """Empty if it is not set."""
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if token and (len(token) < MIN_KEY_LENGTH or not (token.isascii() and token.isprintable())):
        raise FlinchError(f"{TOKEN_VARIABLE} must be one line of at least {MIN_KEY_LENGTH} ASCII characters.")
    return token


def bears(http: Request, token: str) -> bool:
    scheme, _, given = http.headers.get("authorization", "").partition(" ")
    return bool(token) and scheme.lower() == "bearer" and hmac.compare_digest(digest(given.strip()), digest(token))


class Monitoring:
    def __init__(self, gateway: GatewayState) -> None:
        self._gateway, self._token = gateway, metrics_token()
        self._version = version("flinch-gateway")

    async def metrics(self, http: Request) -> Response:
        gateway = self._gateway
        require_local(gateway, http)
        is_operator, registry = self._is_operator(http), gateway.metrics.registry
        if not is_operator and (self._token or not gateway.loaded.keyring.is_open):
            message = f"The Authorization header must be `Bearer` and the metrics token ({TOKEN_VARIABLE})."
            raise ApiError(401, message, code="invalid_metrics_token", headers={"www-authenticate": "Bearer"})
        shown = _WithoutHarm(registry) if gateway.no_auth and not is_operator else registry
        return Response(generate_latest(shown), media_type=CONTENT_TYPE_LATEST)

    async def readyz(self, http: Request) -> Response:
        """Probes carry no credential, so anyone gets the status."""
        require_local(self._gateway, http)
        pool = self._gateway.pool
        models = {model: bool(pool.pick(model, generates=None)) for model in pool.models}
        ready = models.get(http.query_params["model"], False) if "model" in http.query_params else pool.ready
        shown = {model: models[model] for model in self._visible_models(http)}
        return json_response({"status": "ready" if ready else "not_ready", "models": shown}, 200 if ready else 503)

    async def health(self, http: Request) -> Response:
        """As vLLM's, it has no body."""
        require_local(self._gateway, http)
        return Response(status_code=200 if self._gateway.pool.ready else 503)

    async def version(self, http: Request) -> Response:
        """Tools read `version` as vLLM's, so it is Flinch's own only where no engine has named one."""
        require_local(self._gateway, http)
        named = (replica.facts.vllm_version for replica in self._gateway.pool.replicas)
        return json_response({"version": next(filter(None, named), self._version), "flinch": self._version})

    def _is_operator(self, http: Request) -> bool:
        return bears(http, self._token) or bears(http, self._gateway.admin_token)

    def _visible_models(self, http: Request) -> list[str]:
        models = list(self._gateway.pool.models)
        if self._is_operator(http):
            return models
        with suppress(ApiError):
            caller = self._gateway.loaded.keyring.identify(http.headers.get("authorization", ""))
            return list(filter(caller.may_use, models))
        return []


@dataclass
class _WithoutHarm:
    registry: CollectorRegistry

    def collect(self) -> Iterator[Metric]:
        return (family for family in self.registry.collect() if family.name != _HARM_SCORE)
