"""Fills the cache through an engine."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable, Sequence

import numpy as np
import orjson
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from flinch_core.errors import ApiError, FlinchError
from flinch_core.protocol.client import EngineClient
from flinch_core.protocol.contract import Handshake
from flinch_core.types import Json
from flinch_probes.collection.cache import ReplyCache, TappedReply
from flinch_probes.collection.planning import PlannedRequest

CONCURRENCY = 64

log = logging.getLogger("flinch")


async def map_with_progress[T](what: str, tasks: Sequence[T], do: Callable[[T], Awaitable[None]], at_once: int) -> None:
    waiting = iter(tasks)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=Console(stderr=True), speed_estimate_period=600, disable=not tasks) as bar:
        counter = bar.add_task(what, total=len(tasks))

        async def work() -> None:
            for task in waiting:
                await do(task)
                bar.advance(counter)

        workers = [asyncio.create_task(work()) for _ in range(at_once)]
        try:
            await asyncio.gather(*workers)
        finally:
            for worker in workers:
                worker.cancel()


class Collector:
    def __init__(self, engine: EngineClient, hello: Handshake, cache: ReplyCache) -> None:
        self._engine, self.hello, self.cache = engine, hello, cache

    async def require_same_model(self) -> None:
        """A model's name can come to mean other weights, whose residuals must not be mixed with the cached ones."""
        marker = {"messages": [{"role": "user", "content": "Count to three."}], "reply": "One, two, three."}
        scored = await self.fetch(marker)
        if marker not in self.cache:
            self.cache[marker] = scored
        then, now = self.cache[marker].residuals, scored.residuals.astype(np.float32)
        if then.shape != now.shape or (then * now).mean(-1).min() < 0.998:
            path = self.cache.path
            raise FlinchError(f"{path} was collected from other weights. Delete it, or name another with --cache.")

    async def fetch(self, request: Json) -> TappedReply:
        if "reply" in request:
            signal = await self._engine.score(request["messages"], request["reply"], "residuals")
            return TappedReply.of(request["reply"], signal)
        choice = (await self._engine.complete(request | {"model": self.hello.model}, "residuals"))["choices"][0]
        return TappedReply.of(choice["message"].get("content") or "", choice["signal"], choice.get("finish_reason"))

    async def fill(self, what: str, requests: Iterable[Json]) -> None:
        """A request that the engine refuses, such as one too long for the model, stays out of the cache."""
        # In this order, prompts that begin alike meet in the engine's prefix cache.
        wanted = [request for _, request in sorted({orjson.dumps(request): request for request in requests}.items())]
        missing, refused = [request for request in wanted if request not in self.cache], []
        log.info("%s: %d of %d are already in %s.", what, len(wanted) - len(missing), len(wanted), self.cache.path)

        async def keep(request: Json) -> None:
            try:
                self.cache[request] = await self.fetch(request)
            except ApiError as error:
                if error.status != 400:
                    raise
                refused.append(error)

        await map_with_progress(what, missing, keep, CONCURRENCY)
        if refused:
            log.warning("%d are left out. The engine said of the first: %s", len(refused), refused[0])

    async def answered(self, what: str, jobs: Sequence[PlannedRequest]) -> list[PlannedRequest]:
        await self.fill(what, (job.request for job in jobs))
        return [job for job in jobs if job.request in self.cache]
