"""The gateway's routes."""

import asyncio
import ipaddress
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager

from fastapi import FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from flinch_core.client import EngineClient
from flinch_core.contract import CHAT_PATH, Json
from flinch_core.errors import ApiError
from flinch_core.web import Reply, json_response, make_app, read_request
from flinch_gateway.config import Config
from flinch_gateway.exchange import Exchange
from flinch_gateway.fleet import Fleet, Replica
from flinch_gateway.history import NoticeRemover
from flinch_gateway.metrics import Metrics
from flinch_gateway.schema import NOT_FORWARDED, GatewayRequest

DOMAIN_HEADER = "X-Flinch-Domain"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Gateway:
    def __init__(self, config: Config, model: str | None = None, local_only: bool = True) -> None:
        self.config, self.metrics = config, Metrics(config.domains)
        self.fleet = Fleet(model, self.metrics.add_model)
        self._local_only = local_only
        self._without_notices = NoticeRemover(config.domains.values())
        self._started = int(time.time())

    @asynccontextmanager
    async def connected(self, urls: list[str], api_key: str | None = None) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            for number, url in enumerate(urls, 1):
                client = await stack.enter_async_context(EngineClient(url, api_key))
                replica = Replica("The engine" if len(urls) == 1 else f"Engine {number}", client)
                self.fleet.replicas.append(replica)
                stack.callback(self.fleet.replicas.remove, replica)
                stack.callback(asyncio.create_task(self.fleet.watch(replica)).cancel)
            yield

    def app(self, lifespan: Callable[[FastAPI], AbstractAsyncContextManager[None]]) -> FastAPI:
        app = make_app(lifespan=lifespan, openapi_url=None)
        app.add_route(CHAT_PATH, self.chat, ["POST"])
        app.add_route("/v1/models", self.models)
        app.add_route("/v1/models/{name:path}", self.model)
        app.add_route("/healthz", self.healthz)
        app.add_route("/readyz", self.readyz)
        app.add_route("/metrics", self.scrape)
        return app

    async def chat(self, http: Request) -> Response:
        self._require_local(http)
        request, fields = await read_request(http, GatewayRequest)
        model, suffix = self._split(request.model)
        domain = self._domain(suffix, http.headers.getlist(DOMAIN_HEADER))
        if not (replica := self.fleet.pick(model)):
            self.metrics.fail(model, "not_ready")
            raise ApiError(503, f"No engine is ready to serve and judge {model}.", code="not_ready")
        body = {name: value for name, value in fields.items() if value is not None and name not in NOT_FORWARDED}
        body |= {"model": model, "messages": self._without_notices(fields["messages"])}
        policy = self.config.domains[domain]
        exchange = Exchange(request, body, domain, policy, replica, self.fleet.manifests, self.metrics)
        return Reply(exchange.stream() if request.stream else exchange.whole(), bool(request.stream))

    async def models(self, http: Request) -> Response:
        self._require_local(http)
        suffixes = ["", *(f"@{domain}" for domain in self.config.domains)]
        cards = [self._card(model + suffix) for model in self.fleet.models for suffix in suffixes]
        return json_response({"object": "list", "data": cards})

    async def model(self, http: Request) -> Response:
        self._require_local(http)
        self._split(name := http.path_params["name"])
        return json_response(self._card(name))

    async def healthz(self, _: Request) -> Response:
        return json_response({"status": "ok"})

    async def readyz(self, _: Request) -> Response:
        ready = self.fleet.ready
        models = {model: self.fleet.pick(model) is not None for model in self.fleet.models}
        return json_response({"status": "ready" if ready else "not_ready", "models": models}, 200 if ready else 503)

    async def scrape(self, _: Request) -> Response:
        return Response(generate_latest(self.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    def _card(self, name: str) -> Json:
        return {"id": name, "object": "model", "created": self._started, "owned_by": "flinch"}

    def _require_local(self, http: Request) -> None:
        """A web page can point its own name at 127.0.0.1, and then only the Host header gives it away."""
        host = http.headers.get("host", "localhost").lower()
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if self._local_only and not (name == "host.docker.internal" or is_loopback(name)):
            raise ApiError(403, "The Host header is not this machine. Behind a proxy, start Flinch with --no-auth.")

    def _split(self, name: str) -> tuple[str, str | None]:
        """The model and the domain in a name such as `my-model@medical`."""
        models = self.fleet.models
        if name in models:
            return name, None
        model, _, domain = name.rpartition("@")
        if model in models and domain in self.config.domains:
            return model, domain
        if model in models:
            raise ApiError(404, f"model: {self._unknown(domain)}", param="model", code="model_not_found")
        if not models:
            self.metrics.fail("", "not_ready")
            raise ApiError(503, "No engine is ready.", code="not_ready")
        message = f"model: {name[:200]!r} is not served here. Use {' or '.join(models)}."
        raise ApiError(404, message, param="model", code="model_not_found")

    def _domain(self, suffix: str | None, headers: list[str]) -> str:
        named = {*headers, *filter(None, [suffix])}
        if len(named) > 1:
            raise ApiError(400, f"{DOMAIN_HEADER}: the request names more than one domain.", param=DOMAIN_HEADER)
        domain = named.pop() if named else self.config.default_domain
        if domain not in self.config.domains:
            raise ApiError(400, f"{DOMAIN_HEADER}: {self._unknown(domain)}", param=DOMAIN_HEADER)
        return domain

    def _unknown(self, domain: str) -> str:
        return f"there is no domain {domain[:64]!r}. The domains are {', '.join(self.config.domains)}."
