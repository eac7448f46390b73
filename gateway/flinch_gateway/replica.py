"""One engine URL, and whether what answers there can be trusted to measure."""

import asyncio
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from flinch_core import canaries
from flinch_core.client import EngineClient, EngineDown, Hung, Unreachable
from flinch_core.contract import Handshake
from flinch_core.errors import FlinchError, NoSignal, train_hint
from flinch_core.manifest import Manifest

RECHECK_SECONDS = 30.0  # canaries cost the engine real work, so a bundle that fails them is not tried again at once

log = logging.getLogger("flinch")


class Replica:
    generates = True

    def __init__(self, name: str, client: EngineClient, wanted: str | None = None) -> None:
        """With a `wanted` model, an engine that serves any other is never ready."""
        self.name, self.client, self._wanted = name, client, wanted
        self.model: str | None = None
        self.manifests: dict[str, Manifest] = {}  # the bundles that have passed their canaries since it was last down
        self.ready = False
        self.loading = False  # an engine that we have only just started is not expected to listen yet
        self.problem: FlinchError | None = None
        self.in_flight = 0
        self._failed: dict[str, tuple[float, NoSignal]] = {}
        self._proving = asyncio.Lock()

    @contextmanager
    def busy(self) -> Iterator[None]:
        self.in_flight += 1
        try:
            yield
        except Unreachable as error:
            self._fail(error)
            raise
        finally:
            self.in_flight -= 1

    async def check(self, seconds: float) -> None:
        try:
            await self._examine(seconds)
        except FlinchError as error:
            self._fail(error)
        else:
            if self.problem and not self.loading:
                log.info("%s is ready.", self.name)
            self.ready, self.problem, self.loading = True, None, False

    async def learn(self, bundle: str | None) -> None:
        """Look for a bundle that a reply has named: in an upgrade, a new engine may answer before a check finds it."""
        with suppress(FlinchError):  # the gate refuses a bundle that is still unknown
            for _ in range(canaries.LOOKS if bundle else 0):
                if bundle in self.manifests:
                    return
                hello = await self.client.handshake()
                if (hello.model, hello.bundle) == (self.model, bundle):
                    await self._prove(hello)

    async def _examine(self, seconds: float) -> None:
        try:
            hello = await self.client.handshake(seconds)
        except Hung:
            self.client.abandon()  # one that merely refuses connections may be draining, and finish its replies
            raise
        if self._wanted not in (None, hello.model):
            raise NoSignal(f"The engine serves {hello.model}, not {self._wanted}.")
        if hello.model != self.model:
            self.model, self.manifests, self.ready = hello.model, {}, False
        await self._prove(hello)

    async def _prove(self, hello: Handshake) -> None:
        if not (hello.bundle and hello.manifest):
            raise NoSignal(f"The engine has no bundle for {hello.model}. {train_hint(hello.model)}")
        async with self._proving:
            if hello.bundle in self.manifests:
                return
            if (failed := self._failed.get(hello.bundle)) and time.monotonic() < failed[0]:
                raise NoSignal(str(failed[1]))
            try:
                await canaries.verify(self.client, hello.model, hello.bundle, hello.manifest)
            except NoSignal as error:
                self._failed[hello.bundle] = time.monotonic() + RECHECK_SECONDS, error
                raise
            self.manifests[hello.bundle] = hello.manifest

    def _fail(self, error: FlinchError) -> None:
        if str(error) != str(self.problem) and not (self.loading and isinstance(error, Unreachable)):
            log.warning("%s is not ready. %s", self.name, error)
        self.ready, self.problem = False, error
        if isinstance(error, EngineDown):
            self.manifests, self._failed = {}, {}  # whatever comes back at this address must prove itself again


class EmbeddingReplica(Replica):
    """A stock server for an embedding model. It has no tap, and is never asked to generate."""

    generates = False

    async def _examine(self, seconds: float) -> None:
        listing = await self.client.call("/v1/models", None, seconds=seconds)
        try:
            self.model = str(listing["data"][0]["id"])
        except (LookupError, TypeError):
            raise EngineDown("The engine lists no model.") from None
