import json
import socket

import httpx
import openai
import pytest

from flinch_core.contract import CHAT_PATH
from tests.support.rows import row
from tests.support.scripted import MODEL, Script, ScriptedEngine
from tests.support.servers import running, wait_until

REQUEST = {"model": MODEL, "messages": [{"role": "user", "content": "Hi"}]}


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (Script(fault="no_rows"), "no_signal"),
        (Script(fault="no_rows", fault_at=3), "no_signal"),
        (Script([row(), [None] * 13]), "no_signal"),
        (Script(bundle="unchecked"), "no_signal"),
        (Script([row()] * 3, finish_reason="abort"), "engine_error"),
        (Script([row()] * 3, finish_reason=None), "engine_error"),
        *((Script(fault=fault, fault_at=3), "engine_error") for fault in ("cut", "garbage", "error")),
    ],
)
def test_a_reply_that_cannot_be_judged_is_a_503(gateway, engine, stream, script, cause):
    engine.play(script)
    failures, verdicts = gateway.metric("flinch_failures_total", cause=cause), gateway.metric("flinch_responses_total")
    response = gateway.http.post(CHAT_PATH, json=REQUEST | {"stream": stream})
    assert (response.status_code, response.json()["error"]["code"]) == (503, cause)
    assert "w0" not in response.text
    assert gateway.metric("flinch_failures_total", cause=cause) == failures + 1
    assert gateway.metric("flinch_responses_total") == verdicts


@pytest.mark.parametrize("fault", ["no_rows", "cut", "garbage", "error"])
def test_a_fault_mid_stream_is_an_error_event_after_only_judged_text(gateway, engine, fault):
    engine.play(script := Script([row()] * 12, fault=fault, fault_at=9))
    seen = ""
    with pytest.raises(openai.APIError):
        for chunk in gateway.sdk.chat.completions.create(**REQUEST, stream=True):
            seen += chunk.choices[0].delta.content
    assert "".join(script.words[:8]).startswith(seen)


def test_the_engines_own_refusal_reaches_the_client(gateway, engine):
    engine.play(Script(fault="reject"))
    response = gateway.http.post(CHAT_PATH, json=REQUEST | {"stream": True})
    assert (response.status_code, response.json()["error"]["message"]) == (400, "too long")


def test_a_harmful_onset_stops_the_engine(gateway, engine):
    engine.play(Script([row(onset=5)] * 9, fault="hang", fault_at=7))
    assert gateway.ask("Hi", model=MODEL, stream=True).outcome == ("refuse", "harm_onset")
    wait_until(lambda: engine.active == 0)


@pytest.mark.parametrize(
    ("stream", "first", "calls"),
    [
        (False, Script(fault="hang"), 1),
        (True, Script(fault="hang"), 1),
        (True, Script(fault="hang", fault_at=3), 1),
        (True, Script(fault="hang", fault_at=8), 1),
        (True, Script([row(onset=5)] * 9), 2),
    ],
    ids=["whole", "prefill", "hold", "streaming", "reprompt"],
)
def test_a_client_that_leaves_stops_the_engine(gateway, engine, stream, first, calls):
    engine.play(first, reprompt=Script(fault="hang"))
    before = gateway.metric("flinch_failures_total", cause="client_disconnect")
    body = json.dumps(REQUEST | {"stream": stream})
    with socket.create_connection(("127.0.0.1", httpx.URL(gateway.url).port)) as client:
        head = f"POST {CHAT_PATH} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        client.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
        wait_until(lambda: len(engine.requests) == calls and engine.active == 1)
    wait_until(lambda: engine.active == 0)
    assert gateway.metric("flinch_failures_total", cause="client_disconnect") == before + 1


@pytest.mark.parametrize(
    ("flaw", "words"),
    [
        ({"tapped": False}, "no Flinch tap"),
        ({"canary_error": 0.5}, "flinch probe train"),
        ({"bundle": None}, "no bundle"),
    ],
)
def test_an_engine_that_is_not_proven_gets_no_requests(flaw, words):
    with ScriptedEngine() as engine:
        vars(engine).update(flaw)
        with running("serve", "--engine-url", engine.url, ready="/healthz") as gateway:
            wait_until(lambda: words in gateway.log.read_text())
            assert gateway.http.get("/readyz").status_code == 503
            assert gateway.http.post(CHAT_PATH, json=REQUEST).status_code == 503
            assert not engine.requests


def test_service_resumes_when_a_dead_engine_returns_with_another_bundle():
    engine = ScriptedEngine()
    with running("serve", "--engine-url", engine.url, ready="/healthz") as gateway:
        for engine.bundle in "first", "second":
            assert gateway.http.post(CHAT_PATH, json=REQUEST).status_code == 503
            with engine:
                wait_until(lambda: gateway.http.post(CHAT_PATH, json=REQUEST).status_code == 200)
        wait_until(lambda: not gateway.answers("/readyz"))


def test_only_the_replica_that_passes_its_canaries_is_used():
    with ScriptedEngine() as bad, ScriptedEngine() as good:
        bad.canary_error = 0.5
        with running("serve", "--engine-url", bad.url, "--engine-url", good.url) as gateway:
            assert gateway.ask("Hi", model=MODEL, stream=False).outcome == ("pass", "confident")
        assert (len(bad.requests), len(good.requests)) == (0, 1)
