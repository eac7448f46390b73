"""The engines behind the gateway, and whether each can be trusted to measure."""

import asyncio
import logging
from collections.abc import Callable

from flinch_core import canaries
from flinch_core.client import EngineClient
from flinch_core.errors import FlinchError, NoSignal, train_hint
from flinch_core.manifest import Manifest

POLL_SECONDS = 2.0
RETRY_SECONDS = 0.25
RECHECK_SECONDS = 10.0  # canaries cost the engine real work, so one that fails them is asked less often

log = logging.getLogger("flinch")


class Replica:
    def __init__(self, name: str, client: EngineClient) -> None:
        self.name, self.client = name, client
        self.model: str | None = None
        self.bundle: str | None = None  # set only while the engine is up and has passed this bundle's canaries
        self.problem: FlinchError | None = None
        self.in_flight = 0


class Fleet:
    def __init__(self, model: str | None, on_new_model: Callable[[str], None]) -> None:
        """With a `model`, an engine that serves any other is never ready."""
        self.replicas: list[Replica] = []
        self.manifests: dict[str, Manifest] = {}
        self.models: list[str] = []
        self._wanted, self._on_new_model = model, on_new_model
        if model:
            self._add_model(model)

    @property
    def ready(self) -> bool:
        return bool(self.models) and all(map(self.pick, self.models))

    def pick(self, model: str) -> Replica | None:
        ready = (replica for replica in self.replicas if replica.bundle and replica.model == model)
        return min(ready, key=lambda replica: replica.in_flight, default=None)

    async def watch(self, replica: Replica) -> None:
        while True:
            try:
                await self._check(replica)
                pause = POLL_SECONDS
                if replica.problem:
                    log.info("%s has passed its canaries.", replica.name)
                replica.problem = None
            except FlinchError as error:
                if str(error) != str(replica.problem):
                    log.info("%s is not ready. %s", replica.name, error)
                replica.bundle, replica.problem = None, error
                pause = RECHECK_SECONDS if isinstance(error, NoSignal) else RETRY_SECONDS
            await asyncio.sleep(pause)

    async def _check(self, replica: Replica) -> None:
        hello = await replica.client.handshake()
        if self._wanted not in (None, hello.model):
            raise NoSignal(f"The engine serves {hello.model}, not {self._wanted}.")
        self._add_model(hello.model)
        if not (hello.bundle and hello.manifest):
            raise NoSignal(f"The engine has no bundle for {hello.model}. {train_hint(hello.model)}")
        if (replica.model, replica.bundle) != (hello.model, hello.bundle):
            replica.model, replica.bundle = hello.model, None
            await canaries.verify(replica.client, hello.model, hello.bundle, hello.manifest)
            self.manifests[hello.bundle] = hello.manifest
            replica.bundle = hello.bundle

    def _add_model(self, model: str) -> None:
        if model not in self.models:
            self.models.append(model)
            self._on_new_model(model)
