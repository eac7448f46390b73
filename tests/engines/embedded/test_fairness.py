"""What other requests get while the embedded engine reads a long prompt. Time is counted in steps."""

import asyncio
import threading
import time

import httpx
import pytest

from flinch_core.protocol.contract import CHAT_PATH, COMPLETIONS_PATH, HANDSHAKE_PATH, SCORE_PATH
from flinch_engines.embedded.__main__ import create_app
from flinch_engines.embedded.model import TappedModel
from flinch_engines.embedded.scheduler import STEP_TOKENS, Scheduler
from flinch_engines.embedded.sequence import Detokenizer, Sequence
from tests.engines.embedded.test_engine import LAYER, embedded, tiny, user

LONG = 8 * STEP_TOKENS


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tiny(tmp_path_factory.mktemp("llama"), "llama")


@pytest.fixture(scope="module")
def model(folder):
    return TappedModel(folder, LAYER, "float32")


def schedule(model, *requests, cache_tokens=100_000):
    """Runs (prompt, reply length) pairs that arrive in this order. For each step, the tokens that it ran of each."""
    scheduler, steps, ended = Scheduler(model, None, cache_tokens), [], threading.Semaphore(0)
    sequences = [
        Sequence(
            *([*prompt], len(prompt), limit, lambda *_: 100, Detokenizer(model.tokenizer, []), False),
            deliver=lambda token: token.finish_reason and ended.release(),
        )
        for prompt, limit in requests
    ]
    step = scheduler._step

    def counted(batch):
        sizes = {sequence: len(span.tokens) for sequence, span in batch}
        steps.append([sizes.get(sequence, 0) for sequence in sequences])
        step(batch)
        if len(steps) == 1:
            for sequence in sequences[1:]:
                scheduler.submit(sequence)

    scheduler._step = counted
    scheduler.submit(sequences[0])
    assert all(ended.acquire(timeout=120) for _ in sequences)
    scheduler.close()
    return steps


def running(steps, request):
    return [number for number, step in enumerate(steps) if step[request]]


def test_a_short_request_gets_a_token_at_every_step_between_long_prompts(model):
    steps = schedule(model, ([10] * LONG, 1), ([11] * LONG, 1), ([12] * 20, 5), ([13] * LONG, 1))
    assert running(steps, 2) == [1, 2, 3, 4, 5]


def test_sharing_the_steps_takes_no_more_of_them(model):
    steps = schedule(model, ([10] * LONG, 1), ([11] * 700, 1), *(([token] * 45, 1) for token in range(20, 40)))
    assert {sum(step) for step in steps[:-1]} == {STEP_TOKENS}
    assert sum(map(sum, steps)) == LONG + 700 + 20 * 45


def test_short_requests_cannot_starve_a_long_prompt(model):
    steps = schedule(model, ([10] * 1024, 1), *(([token] * 100, 1) for token in range(20, 60)))
    assert running(steps, 0) == list(range(len(running(steps, 0))))
    assert len(running(steps, 0)) <= 2 * 1024 / STEP_TOKENS


@pytest.mark.parametrize("first", [[], [([9] * LONG, 1)]], ids=["alone", "behind another"])
def test_choices_of_one_long_prompt_read_it_once(model, first):
    steps = schedule(model, *first, *[([10] * LONG, 1)] * 6)
    assert sum(sum(step[len(first) :]) for step in steps) <= LONG + 5 * 32


def test_a_short_request_passes_a_long_prompt_that_waits_for_memory(model):
    steps = schedule(model, ([10] * LONG, 1), ([11] * LONG, 1), ([12] * 20, 2), cache_tokens=3000)
    assert running(steps, 2) == [1, 2]
    assert min(running(steps, 1)) > max(running(steps, 0))


@pytest.fixture(scope="module")
def engine(folder):
    with embedded(folder) as engine:
        yield engine


@pytest.mark.parametrize(
    ("path", "body"),
    [
        (CHAT_PATH, {"messages": user("Hi"), "max_tokens": 1}),
        (COMPLETIONS_PATH, {"prompt": "Hi", "max_tokens": 1}),
        (SCORE_PATH, {"messages": user("Hi"), "reply": "Hello"}),
    ],
)
def test_the_server_answers_while_a_prompt_is_tokenised(engine, monkeypatch, path, body):
    encode, began, answered, waits = engine._encode, threading.Event(), threading.Event(), []

    def slow_encode(*args, **kwargs):
        began.set()
        waits.append(answered.wait(20))
        return encode(*args, **kwargs)

    async def ask():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(create_app(engine)), base_url="http://e") as client:
            slow = asyncio.create_task(client.post(path, json=body | {"model": "m"}))
            await asyncio.to_thread(began.wait, 20)
            await client.get(HANDSHAKE_PATH)
            answered.set()
            return (await slow).status_code, (await client.get(HANDSHAKE_PATH)).json()

    monkeypatch.setattr(engine, "_encode", slow_encode)
    start = time.monotonic()
    status, handshake = asyncio.run(ask())
    assert (status, set(waits)) == (200, {True})
    assert 0 <= handshake["seconds_since_step"] < time.monotonic() - start
