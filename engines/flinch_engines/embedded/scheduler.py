"""Continuous batching: one thread runs every live request a step at a time."""

import logging
import queue
import threading
import time
from collections import deque

import torch

from flinch_core.bundle.io import ProbeWeights
from flinch_engines.embedded.attention import KeyValues, Span, capacity
from flinch_engines.embedded.cpu import release_memory
from flinch_engines.embedded.model import TappedModel
from flinch_engines.embedded.sequence import Sequence
from flinch_engines.progress import Progress
from flinch_engines.scoring.scorer import make_scorer

STEP_TOKENS = 256  # long prompts run in chunks of this, so that other replies keep moving
SHARED_TOKENS = 32  # a prompt waits for another to read at least this many for both, as choices of one request do
MAX_RUNNING = 64
REMEMBERED = 64  # finished replies whose caches are kept, since a chat's next turn starts with its last one
RELEASE_SECONDS = 20

log = logging.getLogger("flinch")


class Scheduler:
    def __init__(self, model: TappedModel, weights: ProbeWeights | None, cache_tokens: int) -> None:
        self._model, self._cache_tokens = model, cache_tokens
        self._score = make_scorer(weights, model.device, model.dtype, STEP_TOKENS)
        self.progress = Progress()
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
        """Memory goes to the oldest. A request that no longer fits loses its cache, and rebuilds it when it does."""
        running: list[Sequence] = []
        room = self._cache_tokens
        for sequence in self._live:
            needed = capacity(len(sequence.tokens))
            if not running or (needed <= room and len(running) < MAX_RUNNING):
                running.append(sequence)
                room -= needed
            elif sequence.cache.length:
                sequence.cache = KeyValues()
        sizes = {sequence: 1 for sequence in running if sequence.inputs == sequence.cache.length + 1}
        if readers := [sequence for sequence in running if sequence not in sizes]:
            sizes |= self._share(readers, STEP_TOKENS - len(sizes), [*self._finished, *running])
        while self._finished and sum(capacity(sequence.cache.length) for sequence in self._finished) > room:
            self._finished.popleft()
        return [(sequence, sequence.next_span(sizes[sequence])) for sequence in running if sequence in sizes]

    def _share(self, readers: list[Sequence], budget: int, known: list[Sequence]) -> dict[Sequence, int]:
        """How many tokens of each prompt to read. The oldest is sure of half, and the rest goes to the shortest."""
        prefixes = {sequence: _longest_prefix(sequence, known) for sequence in readers}
        unread = {sequence: sequence.inputs - length for sequence, (_, length) in prefixes.items()}
        oldest = readers[0]
        sizes = {oldest: min(unread[oldest], budget // 2)}
        budget -= sizes[oldest]
        for sequence in sorted(readers, key=unread.__getitem__):
            if not budget:
                break
            if sequence is oldest or not any(_will_share(sequence, other, prefixes[other][1]) for other in sizes):
                size = min(unread[sequence] - sizes.get(sequence, 0), budget)
                sizes[sequence] = sizes.get(sequence, 0) + size
                budget -= size
        for sequence in sizes:
            cache, length = prefixes[sequence]
            if cache is not sequence.cache:
                sequence.cache = cache.prefix(length)
        return sizes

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
        self.progress.step()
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


def _longest_prefix(sequence: Sequence, others: list[Sequence]) -> tuple[KeyValues, int]:
    """The cache that holds most of this request's first tokens, and how many. It may be the request's own."""
    tokens, best, length = sequence.tokens, sequence.cache, sequence.cache.length
    for other in others:
        known = min(sequence.next_row, other.cache.length)
        if known > length and other.tokens[length] == tokens[length] and other.tokens[:length] == tokens[:length]:
            best, length = other.cache, next((i for i in range(length, known) if tokens[i] != other.tokens[i]), known)
    return best, length


def _will_share(sequence: Sequence, other: Sequence, start: int) -> bool:
    """Whether the other request, reading on from `start`, is about to cache tokens that this one needs."""
    end = start + SHARED_TOKENS
    return end <= sequence.next_row and sequence.tokens[:end] == other.tokens[:end]
