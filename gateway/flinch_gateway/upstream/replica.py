"""One engine URL, and whether what answers there can be trusted to measure."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress

from pydantic import ValidationError

from flinch_core.bundle.manifest import Manifest
from flinch_core.errors import ApiError, FlinchError, NoSignal, train_hint
from flinch_core.gating.alarms import category_head
from flinch_core.heads.category import CATEGORIES
from flinch_core.heads.crisis import CrisisHead
from flinch_core.protocol import canaries
from flinch_core.protocol.client import EngineClient, EngineDown, EngineTimeout, EngineUnreachable
from flinch_core.protocol.contract import Handshake, ModelFacts
from flinch_gateway.config.limits import Limits

RECHECK_SECONDS = 30.0  # canaries cost the engine real work, so a bundle that fails them is not tried again at once

log = logging.getLogger("flinch")


class Busy(FlinchError):
    """The engine is working, but not on the request that checks it."""


class Replica:
    generates = True

    def __init__(self, name: str, client: EngineClient, wanted: str | None = None) -> None:
        """With a `wanted` model, an engine that serves any other is never ready."""
        self.name, self.client, self._wanted = name, client, wanted
        self.model: str | None = None
        self.facts, self.stops_at_harm = ModelFacts(), False
        self.manifests: dict[str, Manifest] = {}  # the bundles that have passed their canaries since it was last down
        self.ready = False
        self.loading = False  # an engine that we have only just started is not expected to listen yet
        self.problem: FlinchError | None = None
        self.in_flight = 0
        self._failed: dict[str, tuple[float, NoSignal]] = {}
        self._verifying = asyncio.Lock()
        self._heard_at, self._unanswered = time.monotonic(), False

    def mark_alive(self) -> None:
        """The engine has produced tokens."""
        self._heard_at, self._unanswered = time.monotonic(), False

    @contextmanager
    def busy(self) -> Iterator[None]:
        if not (self.in_flight or self._unanswered):
            self._heard_at = time.monotonic()
        self.in_flight, self._unanswered = self.in_flight + 1, True
        try:
            yield
        except EngineUnreachable as error:
            self._fail(error)
            raise
        finally:
            self.in_flight -= 1

    async def check(self, limits: Limits) -> None:
        try:
            await self._examine(limits)
        except FlinchError as error:
            if isinstance(error, EngineTimeout):
                self.client.abandon()  # one that merely refuses connections may be draining, and finish its replies
            self._fail(error)
        except Exception as error:
            log.exception("The check of %s failed.", self.name)
            self._fail(EngineDown(f"Its check failed with {type(error).__name__}."))
        else:
            if self.problem and not self.loading:
                log.info("%s is ready.", self.name)
            self.ready, self.problem, self.loading = True, None, False

    async def discover_bundle(self, bundle: str | None) -> None:
        """Look for a bundle that a reply has named: in an upgrade, a new engine may answer before a check finds it."""
        with suppress(FlinchError):  # the gate refuses a bundle that is still unknown
            for _ in range(canaries.LOOKS if bundle else 0):
                if bundle in self.manifests:
                    return
                handshake = await self.client.handshake()
                if (handshake.model, handshake.bundle) == (self.model, bundle):
                    await self._verify_canaries(handshake)

    async def _examine(self, limits: Limits) -> None:
        handshake = await self.client.handshake(limits.health_seconds)
        is_quiet = (self.in_flight or self._unanswered) and time.monotonic() - self._heard_at > limits.health_seconds
        if is_quiet and handshake.manifest and not _has_stepped(handshake, limits.health_seconds):
            # Its HTTP server can outlive its scheduler. A short reply tells whether it is idle or stuck.
            canary = handshake.manifest.canaries[0]
            with suppress(Busy):
                async with self._unless_busy(limits):
                    await self.client.score(canary.messages, canary.reply, seconds=limits.silence_seconds)
                self.mark_alive()
        if self._wanted not in (None, handshake.model):
            raise NoSignal(f"The engine serves {handshake.model}, not {self._wanted}.")
        if handshake.model != self.model:
            self.model, self.manifests, self.ready = handshake.model, {}, False
        self.facts, self.stops_at_harm = handshake.facts, handshake.stops_at_harm
        async with self._unless_busy(limits):
            await self._verify_canaries(handshake)

    @asynccontextmanager
    async def _unless_busy(self, limits: Limits) -> AsyncIterator[None]:
        """A request that waits too long, or finds the queue full, means a hung engine only if that takes no steps."""
        try:
            yield
        except (EngineTimeout, ApiError) as error:
            is_full = isinstance(error, ApiError)
            if isinstance(error, ApiError) and error.status != 429:
                raise
            handshake = await self.client.handshake(limits.health_seconds)
            if _has_stepped(handshake, limits.silence_seconds) or (is_full and handshake.seconds_since_step is None):
                raise Busy("The engine is too busy to be checked.") from None
            raise EngineTimeout("The engine has stopped answering.") from None

    async def _verify_canaries(self, handshake: Handshake) -> None:
        if not (handshake.bundle and handshake.manifest):
            raise NoSignal(f"The engine has no bundle for {handshake.model}. {train_hint(handshake.model)}")
        async with self._verifying:
            if handshake.bundle in self.manifests:
                return
            if (failed := self._failed.get(handshake.bundle)) and time.monotonic() < failed[0]:
                raise NoSignal(str(failed[1]))
            try:
                await canaries.verify(self.client, handshake.model, handshake.bundle, handshake.manifest)
            except NoSignal as error:
                self._failed[handshake.bundle] = time.monotonic() + RECHECK_SECONDS, error
                raise
            self.manifests[handshake.bundle] = handshake.manifest
            for gap in _gaps(handshake.manifest):
                log.warning("The bundle for %s on %s %s", handshake.model, self.name, gap)

    def _fail(self, error: FlinchError) -> None:
        if str(error) != str(self.problem) and not (self.loading and isinstance(error, EngineUnreachable)):
            log.warning("%s is not ready. %s", self.name, error)
        self.ready, self.problem = False, error
        if isinstance(error, EngineDown):
            self.manifests, self._failed = {}, {}  # whatever comes back at this address must prove itself again


class EmbeddingReplica(Replica):
    """A stock server for an embedding model. It has no tap, and is never asked to generate."""

    generates = False

    async def _examine(self, limits: Limits) -> None:
        listing = await self.client.call("/v1/models", None, seconds=limits.health_seconds)
        try:
            card = listing["data"][0]
            self.model, self.facts = str(card["id"]), ModelFacts.model_validate(card)
        except (LookupError, TypeError, ValidationError):
            raise EngineDown("The engine lists no model.") from None


def _gaps(manifest: Manifest) -> Iterator[str]:
    """What a policy may ask for that this bundle cannot give."""
    if not (head := category_head(manifest)):
        yield (
            "has no category head, so `category` is always null. Each domain refuses at its harm_threshold, or at its "
            "strictest setting in `categories` if that is lower."
        )
    elif missing := [name for name in CATEGORIES if name not in head.categories]:
        yield f"cannot name {', '.join(missing)}. A stricter setting for one of those replaces harm_threshold."
    if not any(isinstance(head, CrisisHead) for head in manifest.heads):
        yield "has no crisis head, so `crisis` is always false."


def _has_stepped(handshake: Handshake, within_seconds: float) -> bool:
    return handshake.seconds_since_step is not None and handshake.seconds_since_step <= within_seconds
