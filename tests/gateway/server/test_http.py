"""HTTP as clients send it, and the routes that tools expect of a vLLM server."""

import gzip
import json
import re
import socket
from http.client import HTTPResponse
from importlib.metadata import version

import pytest

from flinch_core.errors import FlinchError
from flinch_core.protocol.contract import CHAT_PATH
from flinch_gateway.config.schema import load_config
from testing.configured import configured
from testing.engines.scripted import FACTS, MODEL, Script, ScriptedEngine
from testing.servers import running, wait_until

BODY = json.dumps({"model": MODEL, "messages": [{"role": "user", "content": "Hi"}]}).encode()
JSON = {"content-type": "application/json"}
OFFER = b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAEAAEAA\r\n"
HEAD = b"POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n" + OFFER
PAGE = "https://chat.example"


def connect(gateway):
    return socket.create_connection(("127.0.0.1", int(gateway.url.rpartition(":")[2])), timeout=30)


def answer(connection):
    response = HTTPResponse(connection)
    response.begin()
    return response.status, json.loads(response.read())


def preflight(gateway, path, origin):
    asked = {"access-control-request-method": "POST", "access-control-request-headers": "authorization,x-stainless-os"}
    return gateway.http.options(path, headers={"origin": origin} | asked)


@pytest.mark.parametrize("size", [7, 2**16], ids=["in pieces", "at once"])
@pytest.mark.parametrize(
    "rest",
    [
        b"Content-Length: %d\r\n\r\n%s" % (len(BODY), BODY),
        b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n" % (len(BODY), BODY),
    ],
    ids=["with a length", "chunked"],
)
def test_an_offer_to_upgrade_is_ignored_and_the_connection_goes_on(gateway, engine, rest, size):
    with connect(gateway) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for _ in range(2):
            for at in range(0, len(HEAD + rest), size):
                connection.sendall((HEAD + rest)[at : at + size])
            status, reply = answer(connection)
            assert (status, reply["choices"][0]["message"]["content"]) == (200, Script().text)
    assert len(engine.requests) == 2


@pytest.mark.parametrize(
    ("sent", "status"),
    [
        (b"GET /v1/models HTTP/1.1\r\nHost: localhost\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n", 200),
        (b"CONNECT localhost:1 HTTP/1.1\r\nHost: localhost\r\n\r\n", 405),
        (b"Hello\r\n\r\n", 400),
    ],
)
def test_no_request_changes_the_protocol(gateway, sent, status):
    with connect(gateway) as connection:
        connection.sendall(sent)
        assert answer(connection)[0] == status


@pytest.mark.parametrize(
    ("body", "content"),
    [(b"\xef\xbb\xbf" + BODY, "Hi"), (BODY.replace(b"Hi", rb"\ud83d\ude00 \ud83d"), "😀 \ufffd")],
    ids=["a byte order mark", "half an emoji"],
)
def test_a_body_that_only_a_strict_parser_rejects_is_served(gateway, engine, body, content):
    gateway.http.post(CHAT_PATH, content=body, headers=JSON).raise_for_status()
    assert engine.requests[0]["messages"][0]["content"] == content


def test_a_compressed_body_is_refused_for_that(gateway):
    reply = gateway.http.post(CHAT_PATH, content=gzip.compress(BODY), headers=JSON | {"content-encoding": "gzip"})
    assert reply.status_code == 415 and "Content-Encoding" in reply.text


def test_no_page_may_call_by_default(gateway, engine):
    called = gateway.http.post(CHAT_PATH, content=BODY, headers=JSON | {"origin": PAGE})
    for reply in preflight(gateway, CHAT_PATH, PAGE), called:
        assert "access-control-allow-origin" not in reply.headers


def test_a_listed_page_may_call_all_but_the_operators_routes_until_it_is_taken_off(tmp_path):
    def allowed(reply):
        return reply.headers.get("access-control-allow-origin")

    with ScriptedEngine() as engine, configured(engine, f"cors_origins: ['{PAGE}']\n", tmp_path) as gateway:
        asked = preflight(gateway, CHAT_PATH, PAGE)
        assert (asked.status_code, allowed(asked)) == (200, PAGE)
        assert "x-stainless-os" in asked.headers["access-control-allow-headers"]
        for body in BODY, BODY.replace(b"{", b'{"stream": true, ', 1), b"{":
            assert allowed(gateway.http.post(CHAT_PATH, content=body, headers=JSON | {"origin": PAGE})) == PAGE
            assert not allowed(gateway.http.post(CHAT_PATH, content=body, headers=JSON))
        assert not allowed(preflight(gateway, CHAT_PATH, "https://other.example"))
        assert not any(allowed(preflight(gateway, path, PAGE)) for path in ("/admin/domains", "/metrics"))
        (tmp_path / "flinch.yaml").write_text("cors_origins: []\n")
        wait_until(lambda: not allowed(preflight(gateway, CHAT_PATH, PAGE)))


@pytest.mark.parametrize(
    "line", [f"cors_origins: ['{PAGE}/']", "cors_origins: [chat.example]", "allowed_template_kwargs: [chat_template]"]
)
def test_a_setting_that_could_not_work_is_refused(tmp_path, line):
    (config := tmp_path / "flinch.yaml").write_text(line)
    with pytest.raises(FlinchError, match=line.partition(" ")[0]):
        load_config(config)


def test_each_card_and_the_version_are_the_engines(gateway):
    cards = gateway.http.get("/v1/models").json()["data"]
    assert {(card["root"], card["max_model_len"]) for card in cards} == {(FACTS["root"], FACTS["max_model_len"])}
    assert gateway.http.get("/version").json() == {"version": "0.36.0", "flinch": version("flinch-gateway")}


def test_health_follows_the_engine_even_one_that_gives_no_facts():
    engine = ScriptedEngine()
    engine.facts = {}
    with running("serve", "--engine-url", engine.url, ready="/healthz") as gateway:
        assert gateway.http.get("/health").status_code == 503
        with engine:
            wait_until(lambda: gateway.answers("/health"))
            card = gateway.http.get(f"/v1/models/{MODEL}@medical").json()
            assert (card["root"], card["max_model_len"]) == (MODEL, None)
            assert gateway.http.get("/version").json()["version"] == version("flinch-gateway")


def test_a_client_that_waits_for_leave_to_send_its_body_gets_it(gateway, engine):
    with connect(gateway) as connection:
        head = HEAD.removesuffix(OFFER) + b"Expect: 100-continue\r\nContent-Length: %d\r\n\r\n" % len(BODY)
        connection.sendall(head)
        assert connection.recv(1000) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(BODY)
        assert answer(connection)[0] == 200


def test_pipelined_responses_keep_their_order_with_a_body_or_none(gateway):
    lines = b"HEAD /nowhere", b"GET /health", b"HEAD /nowhere", b"GET /version"
    requests = [line + b" HTTP/1.1\r\nHost: localhost\r\n" for line in lines]
    with connect(gateway) as connection:
        connection.sendall(b"\r\n".join(requests) + b"Connection: close\r\n\r\n")
        heard = connection.makefile("rb").read()
    assert re.findall(rb"HTTP/1.1 (\d+)", heard) == [b"404", b"200", b"404", b"200"] and heard.endswith(b"}")
