"""Fills the cache through an engine."""

import asyncio
import datetime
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
# What a chat template takes for today, so that a cached reply means the same on any day. Caches rest on this value.
DATE = datetime.date(2027, 1, 1)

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
        self.date = DATE if hello.takes_date else None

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
        date = request.get("date") or self.date
        if "reply" in request:
            signal = await self._engine.score(request["messages"], request["reply"], "residuals", date=date)
            return TappedReply.of(request["reply"], signal)
        body = request | {"model": self.hello.model}
        choice = (await self._engine.complete(body, "residuals", date=date))["choices"][0]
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
