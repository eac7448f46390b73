"""The engines behind the gateway, by the model that each serves."""

import asyncio
from collections.abc import AsyncIterator, Callable, Container
from contextlib import asynccontextmanager

from flinch_core.bundle.manifest import Manifest
from flinch_core.errors import NoSignal
from flinch_core.protocol.client import EngineUnreachable
from flinch_core.protocol.contract import ModelFacts
from flinch_gateway.config.limits import Limits
from flinch_gateway.upstream.replica import Replica

POLL_SECONDS = 2.0
RETRY_SECONDS = 0.25


class EnginePool:
    def __init__(self, limits: Callable[[], Limits], on_change: Callable[[], None]) -> None:
        self.replicas: list[Replica] = []
        self.models: dict[str, bool] = {}  # each that has been seen, and whether it generates
        self._limits, self._on_change = limits, on_change
        self._bundles: dict[str, dict[str, Manifest]] = {}

    @property
    def ready(self) -> bool:
        """Whether it can serve at all. One model's outage must not take the others out of a load balancer."""
        return any(replica.ready for replica in self.replicas)

    def bundles(self) -> dict[str, dict[str, Manifest]]:
        """Of each model that generates. While all its engines are down, those that it last had."""
        for model in filter(self.models.get, self.models):
            proven = {name: found for r in self.replicas if r.model == model for name, found in r.manifests.items()}
            self._bundles[model] = proven or self._bundles.get(model, {})
        return self._bundles

    def facts(self, model: str) -> ModelFacts:
        """Its context is the shortest among its engines, since a request may go to any."""
        known = [replica.facts for replica in self.replicas if replica.model == model]
        root = next((facts.root for facts in known if facts.root), model)
        contexts = [facts.max_model_len for facts in known if facts.max_model_len]
        return ModelFacts(root=root, max_model_len=min(contexts, default=None))

    def pick(self, model: str, tried: Container[Replica] = (), generates: bool | None = True) -> Replica | None:
        """The ready replica with the fewest requests in hand."""
        fit = (r for r in self.replicas if r.ready and r.model == model and generates in (None, r.generates))
        return min((r for r in fit if r not in tried), key=lambda replica: replica.in_flight, default=None)

    def pick_unproven(self, model: str, tried: Container[Replica]) -> Replica | None:
        """One that is up but whose measurements cannot be used, for a policy that does without them."""
        fit = (r for r in self.replicas if r.model == model and isinstance(r.problem, NoSignal) and r not in tried)
        return min(fit, key=lambda replica: replica.in_flight, default=None)

    @asynccontextmanager
    async def including(self, replica: Replica) -> AsyncIterator[Replica]:
        async with replica.client:
            watcher = asyncio.create_task(self._watch(replica))
            self.replicas.append(replica)
            try:
                yield replica
            finally:
                self.replicas.remove(replica)
                replica.client.abandon()
                watcher.cancel()

    async def _watch(self, replica: Replica) -> None:
        while True:
            await replica.check(self._limits())
            if replica.model and replica.model not in self.models:
                self.models[replica.model] = replica.generates
                self._on_change()
            await asyncio.sleep(RETRY_SECONDS if isinstance(replica.problem, EngineUnreachable) else POLL_SECONDS)
