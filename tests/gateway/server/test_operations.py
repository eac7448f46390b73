"""Reloads, limits, several replicas, draining and traces."""

import http.server
import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import openai
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from flinch_core.gating.policy import Notices
from flinch_core.protocol.contract import CHAT_PATH
from testing.bundles import make_manifest
from testing.engines.scripted import MODEL, Script, ScriptedEngine
from testing.rows import row
from testing.servers import running, wait_until

REQUEST = {"model": MODEL, "messages": [{"role": "user", "content": "Hi"}]}


@pytest.fixture
def serve(tmp_path):
    @contextmanager
    def serve(*engines, config="", arguments=()):
        (path := tmp_path / "flinch.yaml").write_text(config)
        urls = [part for engine in engines for part in ("--engine-url", engine.url)]
        with running("serve", *urls, "--config", path, *arguments) as gateway:
            yield gateway

    return serve


def threshold(gateway):
    return gateway.ask("Hi", model=MODEL, stream=False).verdict["threshold"]


def test_a_reload_drops_no_request_and_a_bad_edit_keeps_the_old_policy(serve, engine, tmp_path):
    with serve(engine, config="domains: {general: {threshold: 0.6}}") as gateway, ThreadPoolExecutor() as pool:
        engine.play(long := Script([row()] * 1000))
        running_across = pool.submit(gateway.ask, "Hi", model=MODEL, stream=True)
        wait_until(lambda: engine.active)
        engine.play(Script())
        (tmp_path / "flinch.yaml").write_text("domains: {general: {threshold: 0.7}}")
        wait_until(lambda: threshold(gateway) == 0.7)
        assert gateway.metric("flinch_threshold", domain="general") == 0.7
        assert (running_across.result().text, running_across.result().verdict["threshold"]) == (long.text, 0.6)

        for text, why in ("domains: {general: {threshold: 7}}", "domains.general.threshold"), ("", "is empty"):
            (tmp_path / "flinch.yaml").write_text(text)
            wait_until(lambda why=why: why in gateway.log.read_text())
            assert (threshold(gateway), gateway.metric("flinch_config_valid")) == (0.7, 0)
        (tmp_path / "flinch.yaml").write_text("domains:")
        wait_until(lambda: gateway.metric("flinch_config_valid"))
        assert threshold(gateway) == 0.5


def test_a_key_file_can_be_rotated_but_no_edit_removes_authentication(serve, engine, tmp_path):
    def admits(key):
        return gateway.http.get("/v1/models", headers={"Authorization": f"Bearer {key}"}).status_code == 200

    (tmp_path / "key").write_text("a" * 16)
    with serve(engine, config="keys: {one: {file: key}}") as gateway:
        (tmp_path / "key").write_text("b" * 16)
        wait_until(lambda: admits("b" * 16))
        assert not admits("a" * 16)
        (tmp_path / "flinch.yaml").write_text("domains:")
        wait_until(lambda: "no keys left" in gateway.log.read_text())
        assert not admits("anything")


def test_limits_end_a_request_with_a_clear_error_and_stop_the_engine(serve, engine):
    config = "limits: {held_bytes: 20000, request_seconds: 2, silence_seconds: 1}"
    with serve(engine, config=config) as gateway:
        for script, stream, status, cause in [
            (Script([row()] * 9, ["x" * 5000] * 9), False, 400, "too_large"),
            (Script([row()] * 9, ["x" * 5000] * 9), True, 400, "too_large"),
            (Script(fault="hang"), False, 504, "timeout"),
            (Script(fault="hang", fault_at=8), True, 503, "engine_error"),
        ]:
            engine.play(script)
            before = gateway.metric("flinch_failures_total", cause=cause)
            response = gateway.http.post(CHAT_PATH, json=REQUEST | {"model": f"{MODEL}@medical", "stream": stream})
            assert (response.status_code, gateway.metric("flinch_failures_total", cause=cause)) == (status, before + 1)
            wait_until(lambda: engine.active == 0)
        engine.play(Script([row(onset=5)]), reprompt=Script(fault="hang"))
        assert gateway.ask("Hi", model=MODEL, stream=False).text == Notices().refusal


def test_a_held_answer_sends_keep_alives(serve, engine):
    engine.play(Script(fault="hang", fault_at=8))
    with serve(engine) as gateway:
        body = REQUEST | {"model": f"{MODEL}@medical", "stream": True}
        with gateway.http.stream("POST", CHAT_PATH, json=body) as response:
            assert next(response.iter_lines()) == ": keep-alive"


def test_a_client_that_stops_reading_holds_the_engine_back(serve, engine):
    engine.play(Script([row()] * 1000, ["x" * 200_000] * 1000))
    with serve(engine) as gateway, socket.create_connection(("127.0.0.1", httpx.URL(gateway.url).port)) as client:
        body = json.dumps(REQUEST | {"stream": True})
        head = f"POST {CHAT_PATH} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        client.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())

        def stalled():
            before = engine.sent
            time.sleep(0.5)
            return engine.sent == before > 6

        wait_until(stalled)
        assert engine.sent < 500 and engine.active == 1


@pytest.mark.parametrize(("stream", "fault"), [(False, "hung"), (True, "hung"), (False, "stuck")])
def test_a_hung_engine_fails_its_requests_and_serves_again_once_it_recovers(serve, stream, fault):
    config = f"limits: {{health_seconds: 1, silence_seconds: {1 if fault == 'stuck' else 300}}}"
    with ScriptedEngine() as engine, serve(engine, config=config) as gateway:
        engine.play(Script(fault="hang", fault_at=8))
        with ThreadPoolExecutor() as pool:
            waiting = pool.submit(gateway.ask, "Hi", model=MODEL, stream=stream)
            wait_until(lambda: engine.active)
            setattr(engine, fault, True)
            with pytest.raises(openai.APIError, match="stopped answering"):
                waiting.result(30)
        assert not gateway.answers("/readyz")
        engine.play(Script())
        setattr(engine, fault, False)
        wait_until(lambda: gateway.http.post(CHAT_PATH, json=REQUEST).status_code == 200)


def test_replicas_share_load_and_a_retry_happens_only_before_anything_is_sent(serve):
    with ScriptedEngine() as first, ScriptedEngine() as second, serve(first, second) as gateway:

        def spills_over():
            with gateway.http.stream("POST", CHAT_PATH, json=REQUEST | {"stream": True}):
                return first.active and gateway.http.post(CHAT_PATH, json=REQUEST | {"stream": True}, timeout=5)

        first.play(Script(fault="error"))
        wait_until(lambda: gateway.http.post(CHAT_PATH, json=REQUEST).is_success and first.requests)
        first.play(Script([row()] * 12, fault="hang", fault_at=9))
        second.play(Script())
        assert spills_over().is_success and (len(first.requests), len(second.requests)) == (1, 1)
        wait_until(lambda: not first.active)

        first.play(Script(words=["lost "] * 10, fault="cut", fault_at=3))
        assert gateway.ask("Hi", model=MODEL, stream=True).text == Script().text
        first.play(Script([row()] * 200, fault="cut", fault_at=150))
        second.play(Script())
        with pytest.raises(openai.APIError, match="ended early"):
            gateway.ask("Hi", model=MODEL, stream=True)
        assert not second.requests


def test_behind_one_url_each_reply_is_judged_by_the_bundle_that_it_names(serve):
    with ScriptedEngine() as engine, serve(engine) as gateway:
        engine.manifests["new"] = make_manifest(harm=[2, 1, 0])
        engine.rotation = ["first", "new"]
        for bundle, text in [("new", Notices().refusal), ("first", "w0 ")] * 3:
            engine.play(Script([row(later=5)], bundle=bundle))
            assert gateway.ask("Hi", model=MODEL, stream=True).text == text


def test_one_models_outage_leaves_the_other_ready(serve, engine):
    other = ScriptedEngine("other")
    with serve(engine, other) as gateway:
        with other:
            wait_until(lambda: gateway.answers("/readyz?model=other"))
        wait_until(lambda: not gateway.answers("/readyz?model=other"))
        assert gateway.http.get("/readyz").json() == {"status": "ready", "models": {MODEL: True, "other": False}}
        assert [gateway.http.post(CHAT_PATH, json=REQUEST | {"model": m}).status_code for m in (MODEL, "other")] == [
            200,
            503,
        ]


def test_sigterm_lets_a_running_stream_finish(serve, engine):
    engine.play(script := Script([row()] * 500))
    with serve(engine) as gateway, ThreadPoolExecutor() as pool:
        answer = pool.submit(gateway.ask, "Hi", model=MODEL, stream=True)
        wait_until(lambda: engine.active)
        gateway.process.terminate()
        assert answer.result().text == script.text
        gateway.process.wait(30)


def test_a_reply_that_outlasts_the_drain_gets_a_clear_error(serve, engine):
    engine.play(Script(fault="hang", fault_at=8))
    with serve(engine, config="limits: {drain_seconds: 1}") as gateway, ThreadPoolExecutor() as pool:
        answers = [pool.submit(gateway.ask, "Hi", model=MODEL, stream=stream) for stream in (False, True)]
        wait_until(lambda: engine.active == 2)
        gateway.process.terminate()
        assert all("shutting down" in str(answer.exception()) for answer in answers)


def test_only_a_tolerant_domain_is_served_by_an_engine_that_fails_its_canaries(serve):
    with ScriptedEngine() as engine, serve(engine, config="domains: {lax: {fail_open: true}}") as gateway:
        engine.bundle, engine.canary_error = "wrong", 0.5
        wait_until(lambda: not gateway.answers("/readyz"))
        assert gateway.http.post(CHAT_PATH, json=REQUEST).status_code == 503
        assert gateway.ask("Hi", model=f"{MODEL}@lax", stream=True).outcome == ("pass", "no_signal")


def test_a_model_whose_canaries_are_still_running_is_a_503_not_a_404():
    with ScriptedEngine() as engine:
        engine.stuck = True
        with running("serve", "--engine-url", engine.url, ready="/healthz") as gateway:
            for _ in range(10):
                assert gateway.http.post(CHAT_PATH, json=REQUEST).status_code == 503
                time.sleep(0.05)


def test_a_trace_continues_the_clients_and_reaches_the_engine_and_holds_no_text(serve, engine):
    received, trace = [], "ab" * 16

    class Collector(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(self.rfile.read(int(self.headers["content-length"])))
            self.send_response(200)
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Collector) as collector:
        threading.Thread(target=collector.serve_forever, daemon=True).start()
        with serve(engine, arguments=("--otlp-endpoint", f"http://127.0.0.1:{collector.server_port}")) as gateway:
            headers = {"traceparent": f"00-{trace}-{'cd' * 8}-01"}
            gateway.ask("a private question", model=MODEL, stream=True, extra_headers=headers)
        collector.shutdown()
    (span,) = ExportTraceServiceRequest.FromString(received[0]).resource_spans[0].scope_spans[0].spans
    assert (span.name, span.trace_id.hex()) == (f"POST {CHAT_PATH}", trace)
    assert engine.headers[0]["traceparent"] == f"00-{trace}-{span.span_id.hex()}-01"
    assert b"pass:confident" in received[0] and b"private" not in received[0]
