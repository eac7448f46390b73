"""What one key sends must leave the gateway usable for the others."""

import http.client
import json
import select
import socket
from contextlib import ExitStack, suppress

import httpx
import pytest
import yaml

from flinch_core.protocol.contract import CHAT_PATH, COMPLETIONS_PATH
from flinch_gateway.auth.keys import digest
from testing.engines.scripted import MODEL, Script
from testing.servers import running, wait_until

KEYS = {name: {} for name in ("greedy", "uploader", "emoji", "reader", "other")}
KEYS |= {"rated": {"requests_per_minute": 20}, "tight": {"requests_per_minute": 2}}
KEYS |= {"four": {"max_concurrent": 4}, "single": {"max_concurrent": 1}}
LIMITS = {"running_requests": 40, "running_bytes": 32 * 2**20}
GOOD = {"model": MODEL, "messages": [{"role": "user", "content": "Hi"}]}
HEADER_BYTES = 65_536


@pytest.fixture(scope="module")
def gateway(_scripted, tmp_path_factory):
    keys = {name: limits | {"sha256": digest(name)} for name, limits in KEYS.items()}
    (config := tmp_path_factory.mktemp("config") / "flinch.yaml").write_text(
        yaml.dump({"keys": keys, "limits": LIMITS})
    )
    with running("serve", "--engine-url", _scripted.url, "--config", config) as server:
        yield server


@pytest.fixture
def connect(gateway, engine):
    engine.play(answer=lambda body: [Script(fault="hang" if body.get("user") == "hang" else None)])
    with ExitStack() as stack:
        yield lambda: stack.enter_context(socket.create_connection(("127.0.0.1", httpx.URL(gateway.url).port), 60))


def post(gateway, key, path=CHAT_PATH, body=GOOD, **fields):
    return gateway.http.post(path, json=body | fields, headers={"authorization": f"Bearer {key}"})


def head(key, length, path=CHAT_PATH):
    lines = (
        f"POST {path} HTTP/1.1",
        "host: localhost",
        f"authorization: Bearer {key}",
        "content-type: application/json",
        length,
        "",
        "",
    )
    return "\r\n".join(lines).encode()


def send(connection, key, path=CHAT_PATH, body=GOOD, **fields):
    data = json.dumps(body | fields).encode()
    connection.sendall(head(key, f"content-length: {len(data)}", path) + data)
    return connection


def answered(*connections):
    return select.select(connections, [], [], 0)[0]


def error(connection):
    (response := http.client.HTTPResponse(connection)).begin()
    return response.status, json.load(response)["error"]["message"]


def assert_past_its_share(connection, limit):
    status, message = error(connection)
    assert status == 429 and limit in message


def test_one_keys_requests_leave_places_for_the_others(gateway, engine, connect):
    connections = [send(connect(), "greedy", user="hang") for _ in range(40)]
    wait_until(lambda: engine.active + len(answered(*connections)) == 40)
    assert post(gateway, "other").status_code == 200 and len(answered(*connections)) == 10
    assert_past_its_share(answered(*connections)[0], "running_requests")


def test_one_keys_slow_uploads_leave_room_for_the_others(gateway, connect):
    connections = [connect() for _ in range(5)]
    for connection in connections:
        connection.sendall(head("uploader", f"content-length: {2**23}") + b" " * (2**23 - 1))
    refused = wait_until(lambda: answered(*connections))
    assert post(gateway, "other", user="x" * 7_000_000).status_code == 200
    assert_past_its_share(refused[0], "running_bytes")


@pytest.mark.parametrize(
    ("fields", "path"),
    [
        (GOOD | {"cache_salt": "\N{GRINNING FACE}" + "x" * 5_000_000}, CHAT_PATH),
        (GOOD | {"tools": [{"a": [[]] * 30_000}]}, CHAT_PATH),
        ({"model": MODEL, "prompt": ["a"] * 256}, COMPLETIONS_PATH),
    ],
    ids=["wide text", "arrays", "generations"],
)
def test_a_request_counts_for_the_memory_that_it_takes(engine, connect, fields, path):
    for count in range(1, 8):
        connection = send(connect(), "emoji", path, fields, user="hang")
        wait_until(lambda: engine.active == count or answered(connection))  # noqa: B023
        if answered(connection):
            assert count > 1
            return assert_past_its_share(connection, "running_bytes")
        if count * len(json.dumps(fields)) > 10**7:
            break
    pytest.fail("None was refused.")


def test_a_reply_that_is_not_read_counts_against_its_key(gateway, engine, connect):
    engine.play(Script(words=["x" * 2_200_000] * 10))
    unread = send(connect(), "reader")
    wait_until(lambda: answered(unread))
    engine.play(Script())
    assert post(gateway, "reader", user="x" * 4_000_000).status_code == 429
    unread.close()
    wait_until(lambda: post(gateway, "reader", user="x" * 4_000_000).status_code == 200)


def test_each_generation_counts_against_a_keys_rate(gateway, engine):
    assert post(gateway, "rated", n=16).status_code == 200
    refused = post(gateway, "rated", COMPLETIONS_PATH, {"model": MODEL, "prompt": ["a"] * 4}, n=4)
    assert refused.status_code == 429 and "20 requests a minute" in refused.json()["error"]["message"]
    assert post(gateway, "rated").status_code == 200 and len(engine.requests) == 2


def test_a_request_wider_than_the_rate_is_served_and_paid_for_afterwards(gateway, engine):
    assert post(gateway, "tight", n=16).status_code == 200
    assert int(post(gateway, "tight").headers["retry-after"]) > 6 * 60


def test_each_generation_counts_against_a_keys_concurrency(gateway, engine, connect):
    held = send(connect(), "four", user="hang", n=3)
    wait_until(lambda: engine.active)
    assert [post(gateway, "four", n=n).status_code for n in (2, 16, 1)] == [429, 429, 200]
    held.close()
    wait_until(lambda: post(gateway, "four", n=4).status_code == 200)


def test_a_request_wider_than_the_concurrency_runs_alone(gateway, engine):
    assert [len(post(gateway, "single", n=2).json()["choices"]) for _ in range(2)] == [2, 2]


@pytest.mark.parametrize("piece", [2**20, 1000], ids=["at once", "trickled"])
@pytest.mark.parametrize(
    ("start", "limit"),
    [
        (b"GET /healthz HTTP/1.1\r\nx: " + b"a" * HEADER_BYTES, HEADER_BYTES),
        (b"GET /" + b"a" * 2**20, HEADER_BYTES),
        (b"GET /healthz HTTP/1.1\r\n" + b"x: a\r\n" * 201 + b"\r\n", 200),
    ],
    ids=["one header", "request line", "many headers"],
)
def test_headers_past_a_limit_get_a_431(connect, start, limit, piece):
    (connection := connect()).settimeout(20)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for at in range(0, len(start), piece):
        connection.sendall(start[at : at + piece])
    status, message = error(connection)
    assert status == 431 and f"limit of {limit} " in message


def test_the_header_limit_is_exact_and_is_for_each_request_of_a_connection(connect):
    connection = connect()
    for size, status in (HEADER_BYTES, 200), (HEADER_BYTES, 200), (HEADER_BYTES + 1, 431):
        connection.sendall(b"GET /healthz HTTP/1.1\r\nhost: localhost\r\nx: ".ljust(size - 4, b"a") + b"\r\n\r\n")
        (response := http.client.HTTPResponse(connection)).begin()
        assert response.read() and response.status == status


@pytest.mark.parametrize(
    "data",
    [
        head("other", "transfer-encoding: chunked") + b"0\r\nx: " + b"a" * 3 * HEADER_BYTES,
        head("other", f"content-length: {len(body := json.dumps(GOOD | {'user': 'hang'}))}")
        + body.encode()
        + b"GET /healthz HTTP/1.1\r\nhost: localhost\r\n\r\n" * 200,
    ],
    ids=["trailers", "pipelined requests"],
)
def test_a_connection_that_piles_up_more_behind_a_request_is_closed(connect, data):
    (connection := connect()).settimeout(20)
    with suppress(ConnectionError):
        connection.sendall(data)
        assert connection.recv(1) == b""


def test_a_body_of_tiny_arrays_is_refused_before_it_has_all_arrived(connect):
    (connection := connect()).settimeout(20)
    connection.sendall(head("other", "content-length: 8000000") + b'{"tools": [' + b"[]," * 60_000)
    status, message = error(connection)
    assert status == 413 and "limit of 50000 arrays and objects" in message


def test_an_error_does_not_repeat_a_huge_name(gateway):
    response = post(gateway, "other", chat_template_kwargs={"k" * 10**6: 1})
    assert response.status_code == 400 and len(response.content) < 1000


def test_the_largest_requests_of_real_clients_pass(gateway, engine):
    properties = {f"p{n}": {"type": "string", "enum": ["a", "b"], "description": "[{,:}]"} for n in range(20)}
    tools = [{"type": "function", "name": f"f{n}", "parameters": {"properties": properties}} for n in range(500)]
    for path, fields in [
        ("/v1/responses", {"input": "Hi", "tools": tools}),
        (CHAT_PATH, {"messages": [{"role": "user", "content": json.dumps([{"a": ["\\"]}] * 200_000)}]}),
        (CHAT_PATH, {"messages": [{"role": "user", "content": [{"type": "text", "text": "Hi"}]}] * 10_000}),
        (COMPLETIONS_PATH, {"prompt": list(range(2**17))}),
        ("/v1/embeddings", {"input": [list(range(146))] * 2048}),
    ]:
        assert post(gateway, "other", path, {"model": MODEL}, **fields).status_code == 200
