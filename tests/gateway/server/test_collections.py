import asyncio
import gc
import time
from types import SimpleNamespace

from fastapi import FastAPI

from flinch_gateway.config.limits import Limits
from flinch_gateway.server import http


def test_a_full_collection_waits_for_an_idle_moment_but_not_for_ever(monkeypatch):
    clock = SimpleNamespace(now=time.monotonic(), monotonic=lambda: clock.now)
    monkeypatch.setattr(http, "time", clock)
    monkeypatch.setattr(http.uvicorn.Server, "startup", lambda *_: asyncio.sleep(0))
    running, thresholds = http.Server(FastAPI(), Limits(), lambda: None), gc.get_threshold()

    def collections_after(seconds):
        before = gc.get_stats()[2]["collections"]
        held = [[] for _ in range(300_000)]  # Python would collect while this grows
        clock.now += seconds
        asyncio.run(running.on_tick(http.TICKS_PER_SWEEP))
        del held
        return gc.get_stats()[2]["collections"] - before

    try:
        asyncio.run(running.startup())
        running.config.load()
        assert collections_after(http.COLLECT_IDLE_SECONDS + 1) == 1
        running.server_state.tasks.add("a request")
        assert [collections_after(http.COLLECT_BUSY_SECONDS * 0.6) for _ in range(2)] == [0, 1]
    finally:
        gc.unfreeze()
        gc.set_threshold(*thresholds)
