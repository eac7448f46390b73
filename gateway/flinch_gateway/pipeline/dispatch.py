"""A request from acceptance to its end: the choice of an engine, a retry on another, and the count of its failures."""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager

from flinch_core.errors import ApiError, NoSignal
from flinch_core.protocol.budget import Budget
from flinch_core.protocol.client import EngineDown, TooLarge
from flinch_core.types import Json
from flinch_gateway.config.limits import Limits
from flinch_gateway.pipeline.generation import GatedGeneration
from flinch_gateway.pipeline.recorder import DecisionRecorder
from flinch_gateway.pipeline.types import ChoiceResult, EngineRequest
from flinch_gateway.telemetry.metrics import Cause, Metrics
from flinch_gateway.telemetry.request_log import RequestLog
from flinch_gateway.upstream.pool import EnginePool
from flinch_gateway.upstream.replica import Replica

ATTEMPTS = 2  # a request that brings an engine down must not go on to all the rest
_OWN_LIMITS = ("rate_limit_exceeded", "overloaded")  # codes of errors that are no fault of an engine

log = logging.getLogger("flinch")


class Dispatcher:
    def __init__(self, model: str, limits: Limits, pool: EnginePool, metrics: Metrics, record: RequestLog) -> None:
        self._model, self._limits, self._pool, self._metrics, self._record = model, limits, pool, metrics, record
        self._deadline = time.monotonic() + limits.request_seconds
        self._tried: list[Replica] = []
        self._owed = 1

    async def generate(self, request: EngineRequest, recorder: DecisionRecorder | None) -> AsyncGenerator[list[Json]]:
        self._owed, sent, before = request.choices, False, time.perf_counter() - self._record.start
        with self._counting_failures():
            while True:
                replica = self._next(generates=True, or_unproven=request.options.policy.tolerates_no_signal)
                generation = GatedGeneration(request, replica, self._pool, self._report_bug)
                try:
                    with replica.busy():
                        async with aclosing(generation.events()) as batches:
                            async for events in batches:
                                if recorder and request.stream and not sent:
                                    held = time.perf_counter() - generation.first_heard
                                    self._metrics.hold(self._model, request.options.domain).observe(held)
                                sent = True
                                while generation.results:  # counted as they go out, so not those that a fault swallows
                                    self._record_result(request, generation.results.pop(0), recorder)
                                for event in events:
                                    event["id"] = request.id
                                yield events
                    if recorder:
                        self._metrics.added(self._model).observe(before + generation.own_seconds)
                    return
                except (EngineDown, NoSignal):
                    if sent or not self._can_retry(generates=True):
                        raise

    async def relay(self, path: str, body: Json, budget: Budget) -> AsyncGenerator[list[Json]]:
        with self._counting_failures():
            while True:
                replica = self._next(generates=None)
                try:
                    with replica.busy():
                        reply = await replica.client.call(
                            path, body, self._record.headers, self._limits.held_bytes, budget=budget
                        )
                    break
                except EngineDown:
                    if not self._can_retry(generates=None):
                        raise
        yield [reply]

    def _record_result(self, request: EngineRequest, result: ChoiceResult, recorder: DecisionRecorder | None) -> None:
        self._owed -= 1
        self._record.verdicts.append(result.verdict)
        if recorder:
            recorder.record_result(request, result)

    def _next(self, generates: bool | None, or_unproven: bool = False) -> Replica:
        replica = self._pool.pick(self._model, self._tried, generates)
        if not replica and or_unproven:
            replica = self._pool.pick_unproven(self._model, self._tried)
        if not replica:
            raise ApiError(503, f"No engine is ready to serve and judge {self._model}.", code="not_ready")
        self._tried.append(replica)
        return replica

    def _can_retry(self, generates: bool | None) -> bool:
        return len(self._tried) < ATTEMPTS and bool(self._pool.pick(self._model, self._tried, generates))

    @contextmanager
    def _counting_failures(self) -> Iterator[None]:
        try:
            yield
        except ApiError as error:
            if error.code not in _OWN_LIMITS:
                self._fail("not_ready" if error.status == 503 else "engine_rejected")
            raise
        except NoSignal as error:
            self._fail("no_signal")
            raise ApiError(503, f"The reply could not be judged. {error}", code="no_signal") from None
        except EngineDown as error:
            self._fail("engine_error")
            raise ApiError(503, str(error), code="engine_error") from None
        except TooLarge:
            self._fail("too_large")
            message = f"The reply is larger than the {self._limits.held_bytes} bytes that may be held. Ask for less."
            raise ApiError(400, message, param="max_tokens", code="reply_too_large") from None
        except (asyncio.CancelledError, GeneratorExit):
            if self._owed:
                # Timers can fire a little early, and a client that leaves in that instant has timed out too.
                self._fail("timeout" if time.monotonic() > self._deadline - 0.05 else "client_disconnect")
            raise
        except Exception:
            self._record.failure = "internal_error"
            self._report_bug()
            raise ApiError(500, "Internal error. The server's log has the details.", code="internal_error") from None

    def _report_bug(self) -> None:
        log.exception("The gateway has a bug.", extra={"fields": {"request_id": self._record.id}})
        self._metrics.fail(self._model, "internal_error")

    def _fail(self, cause: Cause) -> None:
        self._record.failure = cause
        self._metrics.fail(self._model, cause)
