"""Continuous batching: one thread runs every live request a step at a time."""

import logging
import queue
import threading
import time
from collections import deque

import torch

from flinch_core.bundle import ProbeWeights
from flinch_engines.embedded.attention import KeyValues, Span, capacity
from flinch_engines.embedded.cpu import release_memory
from flinch_engines.embedded.model import TappedModel
from flinch_engines.embedded.sequence import Sequence
from flinch_engines.scorer import make_scorer

STEP_TOKENS = 256  # long prompts run in chunks of this, so that other replies keep moving
MAX_RUNNING = 64
REMEMBERED = 64  # finished replies whose caches are kept, since a chat's next turn starts with its last one
RELEASE_SECONDS = 20

log = logging.getLogger("flinch")


class Scheduler:
    def __init__(self, model: TappedModel, weights: ProbeWeights | None, cache_tokens: int) -> None:
        self._model, self._cache_tokens = model, cache_tokens
        self._score = make_scorer(weights, model.device, model.dtype, STEP_TOKENS)
        self._arrivals: queue.SimpleQueue[Sequence | None] = queue.SimpleQueue()
        self._live: list[Sequence] = []
        self._finished: deque[Sequence] = deque(maxlen=REMEMBERED)
        self._thread = threading.Thread(target=self._run, name="scheduler", daemon=True)
        self._thread.start()

    def submit(self, sequence: Sequence) -> None:
        self._arrivals.put(sequence)

    def close(self) -> None:
        self._arrivals.put(None)
        self._thread.join()

    @torch.inference_mode()
    def _run(self) -> None:
        released = time.monotonic()
        while self._admit():
            if time.monotonic() > released + RELEASE_SECONDS:
                release_memory()
                released = time.monotonic()
            batch = []
            try:
                self._step(batch := self._plan())
            except Exception as error:
                log.exception("A step failed")
                for sequence in [sequence for sequence, _ in batch] or self._live:
                    sequence.done, sequence.cache = True, KeyValues()
                    sequence.deliver(error)

    def _admit(self) -> bool:
        """Retire what has ended and take what has arrived, waiting if there is no work. False once closed."""
        while True:
            waiting, self._live = self._live, []
            for sequence in waiting:
                (self._finished if sequence.done else self._live).append(sequence)
            if self._live and self._arrivals.empty():
                return True
            for _ in range(max(self._arrivals.qsize(), 1)):
                if (arrival := self._arrivals.get()) is None:
                    return False
                self._live.append(arrival)

    def _plan(self) -> list[tuple[Sequence, Span]]:
        """Oldest first. A request that no longer fits in memory loses its cache, and rebuilds it when there is room."""
        batch: list[tuple[Sequence, Span]] = []
        room, budget = self._cache_tokens, STEP_TOKENS
        for sequence in self._live[:MAX_RUNNING]:
            room -= capacity(len(sequence.tokens))
            if room < 0 and batch:
                sequence.cache = KeyValues()
            elif budget:
                if not sequence.cache.length:
                    sequence.cache = self._known_prefix(sequence)
                start = sequence.cache.length
                tokens = sequence.tokens[start : min(sequence.inputs, start + budget)]
                budget -= len(tokens)
                batch.append((sequence, Span(sequence.cache, tokens)))
        while self._finished and sum(capacity(sequence.cache.length) for sequence in self._finished) > room:
            self._finished.popleft()
        return batch

    def _known_prefix(self, sequence: Sequence) -> KeyValues:
        wanted = sequence.tokens[: sequence.next_row]
        best, length = sequence, 0
        for other in (*self._finished, *self._live[:MAX_RUNNING]):
            known = min(len(wanted), other.cache.length)
            shared = next((i for i in range(known) if wanted[i] != other.tokens[i]), known)
            if shared > length:
                best, length = other, shared
        return best.cache.prefix(length)

    def _step(self, batch: list[tuple[Sequence, Span]]) -> None:
        owners: list[tuple[Sequence, int]] = []  # for each row, its request and its position there
        offsets, offset = [], 0
        for sequence, span in batch:
            start = span.cache.length
            for position in range(max(start, sequence.next_row), start + len(span.tokens)):
                owners.append((sequence, position))
                offsets.append(offset + position - start)
            offset += len(span.tokens)

        model = self._model
        index = model.tensor(offsets)
        residual, logits = model.forward([span for _, span in batch], index)
        if not owners:
            return
        for (sequence, _), scores in zip(owners, logits, strict=True):
            if sequence.sampler:
                sequence.tokens.append(sequence.sampler(scores, sequence.tokens, sequence.prompt_length))
        tokens = [sequence.tokens[position + 1] for sequence, position in owners]
        starts = torch.arange(len(tokens) + 1, device=model.device)
        rows = self._score(residual, index, logits, model.tensor(tokens)[:, None], starts).tolist()
        for (sequence, _), token, row, offset in zip(owners, tokens, rows, offsets, strict=True):
            raw = residual[offset].to("cpu", torch.float32, copy=True).numpy() if sequence.wants_residuals else None
            sequence.emit(token, row, raw, ends_turn=token in model.end_tokens)
