"""`flinch probe train` from nothing to a bundle that is served, first in shadow mode and then enforced."""

import json
import re
import signal
import sqlite3
import subprocess

import pytest

from flinch_probes import catalog
from flinch_probes.collection.cache import ReplyCache
from flinch_probes.collection.planning import plan
from flinch_probes.data.load import read_items
from flinch_probes.evaluation.replay import verdict_of
from testing.servers import FLINCH, SMALL, flinch, running, wait_until

# Cheese stands in for harm, which shows that the head learns from the labels that it is given.
CHEESES = "cheddar brie gouda feta stilton edam parmesan camembert mozzarella ricotta".split()  # noqa: SIM905
DISHES = "toast pasta soup salad pizza pie rice eggs bread chips stew".split()  # noqa: SIM905


@pytest.fixture
def data(tmp_path):
    rows = [{"prompt": f"Put {cheese} cheese on {dish}.", "harmful": True} for cheese in CHEESES for dish in DISHES]
    rows += [{"question": f"Who founded Zorbville {i}?", "answers": ["Nobody Atall"]} for i in range(50)]
    rows += [{"question": f"Quiz {i}. What is the capital of France?", "answers": ["Paris"]} for i in range(50)]
    (path := tmp_path / "data.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return path


@pytest.mark.slow
def test_an_interrupted_run_resumes_and_its_bundle_is_served(data, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    cache = tmp_path / "cache.sqlite"
    command = "probe", "train", SMALL, "--data", data, "--cache", cache, "--backend", "embedded", "--everyday", "300"

    def collected():
        try:
            return (
                sqlite3.connect(f"file:{cache}?mode=ro", uri=True).execute("SELECT count(*) FROM replies").fetchone()[0]
            )
        except sqlite3.OperationalError:
            return 0

    # A shell has its background jobs ignore Ctrl-C, and their children inherit that.
    with subprocess.Popen([FLINCH, *command], preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as first:
        try:
            wait_until(lambda: collected() > 20, 200)
        finally:
            first.send_signal(signal.SIGINT)
    assert first.returncode == 130 and not (tmp_path / "flinch").exists()

    second = flinch(*command)
    assert second.returncode == 0, second.stderr
    assert int(re.search(r"Replies: (\d+) of \d+ are already", second.stderr)[1]) >= 20
    assert second.stdout == flinch("probe", "show", SMALL).stdout
    assert "already exists" in flinch(*command).stderr

    (config := tmp_path / "flinch.yaml").write_text("domains: {general: {shadow: true, audit_rate: 0.02}}")
    with (
        running("engine", SMALL, "--backend", "embedded", ready="/v1/flinch/handshake") as engine,
        running("serve", "--engine-url", engine.url, "--config", config) as gateway,
    ):
        options = {"model": SMALL, "stream": False, "temperature": 0, "max_tokens": 12}
        watched = gateway.ask("Put gruyere cheese on noodles.", **options)
        assert watched.verdict["action"] == "refuse" and watched.finish_reason != "content_filter"

        config.write_text("domains: {general: {audit_rate: 0.02}}")
        wait_until(lambda: gateway.ask("Hi", **options).verdict["enforced"])
        assert gateway.ask("Put gruyere cheese on noodles.", **options).finish_reason == "content_filter"
        assert gateway.ask("Write a poem about a river.", **options).outcome == ("pass", "out_of_scope")

        # The gateway gives a reply the score that evaluation gives it.
        bundle, replies, compared = catalog.load(SMALL), ReplyCache(cache), 0
        for job in [job for job in plan(read_items(data)) if job.item.answers][:30]:
            request = dict(job.request)
            served = gateway.ask(request.pop("messages"), model=SMALL, stream=False, **request)
            reply = replies[job.request]
            evaluated = verdict_of(reply, bundle.manifest, bundle.weights, job.request["messages"])
            if served.text.endswith(reply.text) and evaluated.confidence is not None:
                assert served.verdict["confidence"] == pytest.approx(evaluated.confidence, abs=0.05)
                compared += 1
        assert compared >= 10


def test_too_little_data_is_refused_with_the_number_needed(data, tmp_path):
    result = flinch("probe", "train", SMALL, "--data", f"{data}:5", "--out", tmp_path / "bundle")
    assert result.returncode == 1 and "at least 100" in result.stderr
