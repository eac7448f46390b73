"""An engine that asks for a key."""

import asyncio
import sys

import pytest

from flinch_cli.commands.collecting import engine_options
from flinch_core.errors import FlinchError
from flinch_core.protocol.client import EngineClient
from flinch_core.protocol.contract import SCORE_PATH
from flinch_engines.embedded import launch as embedded
from flinch_engines.vllm_plugin import launch as vllm
from testing.engines import own_engine
from testing.engines.scripted import MODEL, Script, ScriptedEngine
from testing.rows import row
from testing.servers import running, wait_until

KEY, WRONG = "the-key-of-the-engine", "a-key-of-another-engine"


@pytest.fixture
def locked():
    with ScriptedEngine() as engine:
        engine.key = KEY
        engine.play(Script([row(confidence=0.9)] * 8))
        yield engine


@pytest.mark.parametrize(
    ("flags", "environ", "key"),
    [
        ((), {}, None),
        ((), {"VLLM_API_KEY": "a"}, "a"),
        (("--api-key", "b", "--dtype", "auto"), {"VLLM_API_KEY": "a"}, "b"),
        (("--api-key=a", "--api-key=b=c"), {}, "b=c"),
    ],
)
@pytest.mark.parametrize("backend", [vllm, embedded])
def test_the_key_is_the_one_that_the_engine_will_ask_for(backend, flags, environ, key):
    assert backend.api_key(flags, environ) == key


def test_vllms_other_ways_to_give_a_key(tmp_path):
    assert vllm.api_key(["--api_key", "a", "b"], {}) == "a"
    for text in "api-key: a", "api_key: [a, b]":
        (file := tmp_path / "vllm.yaml").write_text(text)
        assert vllm.api_key(["--config", str(file)], {"VLLM_API_KEY": "c"}) == "a"


def test_a_key_that_no_header_can_hold_is_refused_and_not_quoted():
    with pytest.raises(FlinchError, match="one line") as refused:
        EngineClient("http://127.0.0.1:1", f"{KEY}\n{KEY}")
    assert KEY not in str(refused.value)


def with_own_engine(engine, key, *arguments):
    env = {"SCRIPTED_PORT": str(engine.port), "VLLM_API_KEY": key}
    return running("-P", own_engine.__file__, "serve", *arguments, executable=sys.executable, env=env)


def test_every_worker_sends_its_own_engine_the_key(locked):
    with with_own_engine(locked, KEY, "--workers", 2) as gateway:
        wait_until(lambda: locked.admitted.count(SCORE_PATH) >= 2 * len(locked.manifest.canaries))
        assert gateway.ask("Hi", model=MODEL, stream=False).verdict["reason"] == "confident"
        assert KEY not in gateway.log.read_text()


def test_an_own_engine_that_refuses_the_key_stops_the_start(locked):
    with pytest.raises(AssertionError, match="refused the key") as stopped, with_own_engine(locked, WRONG):
        pass
    assert WRONG not in str(stopped.value)


@pytest.mark.parametrize(("key", "words"), [("", "needs a key"), (WRONG, "refused the key")])
def test_a_wrong_or_missing_key_is_named_at_once(locked, key, words, monkeypatch):
    monkeypatch.setenv("FLINCH_ENGINE_KEY", key)
    with running("serve", "--engine-url", locked.url, ready="/healthz") as gateway:
        wait_until(lambda: words in gateway.log.read_text(), 5)
        shown = gateway.log.read_text() + gateway.admin.get("/readyz").text
    assert "FLINCH_ENGINE_KEY" in shown and WRONG not in shown


def test_training_sends_the_key_and_stops_without_it(locked, monkeypatch):
    async def connect():
        async with engine_options(MODEL, locked.url, None, "auto", None, ()).connect(None) as client:
            return (await client.handshake()).model

    monkeypatch.setenv("FLINCH_ENGINE_KEY", WRONG)
    with pytest.raises(FlinchError, match="refused the key"):
        asyncio.run(connect())
    monkeypatch.setenv("FLINCH_ENGINE_KEY", KEY)
    assert asyncio.run(connect()) == MODEL
