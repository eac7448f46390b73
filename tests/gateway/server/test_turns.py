"""The clock is the test's, so nothing here depends on the machine's speed."""

import asyncio
import random
from itertools import pairwise
from types import SimpleNamespace

import pytest

from flinch_core.influence import anchors
from flinch_gateway.api import responses
from flinch_gateway.server import turns
from flinch_gateway.server.header_limits import MOST_READS, Reads
from flinch_gateway.server.turns import MOST_REQUESTS, RESTS, SLICE_SECONDS, Turns


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=1.0, thread_time=lambda: clock.now, monotonic=lambda: clock.now)
    monkeypatch.setattr(turns, "time", clock)
    return clock


def served(clock, keys, seconds):
    """Each request's number and the iteration of the loop in which it took its step, in the order of the steps."""
    steps, shared, iteration = [], Turns(), 0

    async def request(arrival, key):
        await shared.take(key, arrival)
        clock.now += seconds
        steps.append((arrival, iteration))

    async def run():
        nonlocal iteration
        requests = asyncio.gather(*(request(*each) for each in enumerate(keys)))
        while not requests.done():
            iteration += 1
            await asyncio.sleep(0)

    asyncio.run(run())
    return tuple(zip(*steps, strict=True))


def test_long_steps_that_come_together_are_spread_out_and_another_key_goes_ahead_of_them(clock):
    order, iterations = served(clock, ["greedy"] * 5 + ["other"], 2 * SLICE_SECONDS)
    assert order == (0, 5, 1, 2, 3, 4)
    assert all(later - earlier >= RESTS for earlier, later in pairwise(iterations))


def test_short_steps_do_not_wait_unless_there_is_a_crowd(clock):
    order, iterations = served(clock, ["one"] * 3 * MOST_REQUESTS, 0)
    assert list(order) == sorted(order)
    assert [iterations.count(each) for each in set(iterations)] == [MOST_REQUESTS] * 3


@pytest.mark.parametrize("seed", range(10))
def test_no_request_is_left_waiting_when_others_are_cancelled(clock, seed):
    draw, shared = random.Random(seed), Turns()

    async def request(arrival, key):
        for _ in range(3):
            await shared.take(key, arrival)
            clock.now += draw.choice([0] * 20 + [2 * SLICE_SECONDS])
        return arrival

    async def run():
        tasks = [asyncio.create_task(request(arrival, draw.choice("aaab"))) for arrival in range(200)]
        await asyncio.sleep(0)
        for task in tasks[: (cancelled := draw.randrange(190))]:
            task.cancel()
        assert await asyncio.wait_for(asyncio.gather(*tasks[cancelled:]), 60) == list(range(cancelled, 200))

    asyncio.run(run())


def test_a_burst_of_reads_is_spread_over_iterations():
    async def run():
        reads, done, counts = Reads(), [], []
        for _ in range(3 * MOST_READS):
            if reads.has_room():
                done.append(1)
            else:
                reads.deferred.append(lambda: done.append(1))
        for _ in range(3):
            counts.append(len(done))
            await asyncio.sleep(0)
        return counts

    assert asyncio.run(run()) == [MOST_READS, 2 * MOST_READS, 3 * MOST_READS]


def test_a_long_responses_input_is_read_in_many_steps():
    taken = []

    async def turn():
        taken.append(1)

    _, chat, _ = asyncio.run(responses.read({"model": "m", "input": [{"role": "user", "content": "Hi"}] * 500}, turn))
    assert len(taken) >= len(chat.messages) == 500


def test_only_the_ends_of_a_text_of_very_many_sentences_are_searched_for_figures():
    filler = "Ok. " * 200
    text = f"I heard 1. {filler}I heard 2. {filler}I heard 3. How many are there?"
    assert anchors.find_attributed_anchors({"role": "user", "content": text}, 8) == ["I heard 1.", "I heard 3."]
