import json
import socket

import httpx
import openai
import pytest

from flinch_core.protocol.contract import CHAT_PATH, COMPLETIONS_PATH
from testing.engines.scripted import MODEL, Script, ScriptedEngine
from testing.rows import row
from testing.servers import running, wait_until

REQUEST = {"model": MODEL, "messages": [{"role": "user", "content": "Hi"}]}
RUNNING_COUNT = {"include_usage": True, "continuous_usage_stats": True}
MALFORMED = [
    {"signal": {"rows": [row()]}},
    {"signal": {"bundle": "first", "rows": 3}},
    {"signal": "rows"},
    {"index": 0.0},
    {"delta": {"content": 5}, "message": {"content": 5}},
    {"delta": "Paris", "message": "Paris"},
]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (Script(fault="no_rows"), "no_signal"),
        (Script(fault="no_rows", fault_at=3), "no_signal"),
        (Script([row(), [None] * 13]), "no_signal"),
        (Script(bundle="unchecked"), "no_signal"),
        *((Script([row()] * 3, miscount=miscount), "no_signal") for miscount in (1, -1)),
        *((Script([row()] * 3, overrides=fields), "engine_error") for fields in MALFORMED),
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


def streamed(gateway, **fields):
    lines = gateway.http.post(CHAT_PATH, json=REQUEST | {"stream": True} | fields).text.splitlines()
    return [json.loads(line.removeprefix("data: ")) for line in lines if line.startswith(("data: {", "{"))]


def verdicts(events):
    choices = (choice for event in events for choice in event.get("choices", ()))
    return {choice["index"]: choice["flinch"]["reason"] for choice in choices if "flinch" in choice}


@pytest.mark.parametrize("options", [None, {"include_usage": True}], ids=["no usage", "usage"])
@pytest.mark.parametrize(
    "scripts",
    [
        [Script(miscount=1)],
        [Script(miscount=-1)],
        [Script([row()] * 3, miscount=1), Script()],
        [Script([row()] * 3, miscount=1), Script([row(onset=5)] * 20)],
    ],
    ids=["fewer rows", "more rows", "the first of two to end", "beside a refusal"],
)
def test_a_stream_gets_no_verdict_unless_its_rows_are_as_many_as_its_tokens(gateway, engine, scripts, options):
    engine.play(*scripts)
    events = streamed(gateway, n=len(scripts), stream_options=options)
    assert (events[-1].get("error", {}).get("code"), verdicts(events)) == ("no_signal", {})


def test_a_stream_with_no_count_of_its_tokens_gets_no_verdict(gateway, engine):
    engine.play(Script(fault="no_usage"))
    events = streamed(gateway)
    assert (events[-1]["error"]["code"], verdicts(events)) == ("engine_error", {})


@pytest.mark.parametrize("options", [{}, {"stream": True}, {"stream": True, "stream_options": RUNNING_COUNT}])
def test_an_echo_alone_has_one_row_and_no_token(gateway, engine, options):
    engine.play(Script([row()], miscount=-1))
    request = {"model": MODEL, "prompt": "Once", "echo": True, "max_tokens": 0, "n": 2}
    assert gateway.http.post(COMPLETIONS_PATH, json=request | options).text.count('"unverified"') == 2


def test_a_running_count_stops_a_stream_at_the_first_token_that_has_no_row(gateway, engine):
    engine.play(Script([row()] * 20, miscount=1, fault_at=8))
    events = streamed(gateway, stream_options=RUNNING_COUNT)
    assert events[-1].get("error", {}).get("code") == "no_signal" and "w7" not in str(events)


def test_a_miscount_is_reported_in_shadow_mode_and_never_hides_harm(gateway, engine):
    engine.play(Script(miscount=1))
    assert verdicts(streamed(gateway, model=f"{MODEL}@trial")) == {0: "no_signal"}
    engine.play(Script([row(onset=5)] * 3, miscount=1))
    for stream in False, True:
        assert gateway.ask("Hi", model=MODEL, stream=stream).outcome == ("refuse", "harm_onset")


@pytest.mark.parametrize("options", [None, {"include_usage": False, "continuous_usage_stats": True}])
def test_a_client_that_did_not_ask_for_usage_gets_the_stream_that_the_engine_would_have_sent(gateway, engine, options):
    events = streamed(gateway, stream_options=options)
    assert "usage" not in str(events)
    assert [event.get("system_fingerprint") for event in events] == [None] * 9 + ["scripted-1"]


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
