import json
import re
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from flinch_core.protocol.contract import CHAT_PATH
from testing.engines.scripted import MODEL, Script
from testing.servers import flinch, running, wait_until

KEYS = {name: f"{name}-0123456789abcdef" for name in ("clinic", "plain", "other", "slow", "single")}
CONFIG = """
  clinic: {file: clinic.key, domains: [medical, legal]}
  plain: {env: KEY_PLAIN}
  other: {env: KEY_OTHER, models: [another]}
  slow: {env: KEY_SLOW, requests_per_minute: 2}
  single: {env: KEY_SINGLE, max_concurrent: 1}
"""


@pytest.fixture(scope="module")
def gateway(_scripted, tmp_path_factory):
    folder, made = tmp_path_factory.mktemp("config"), flinch("key").stdout
    KEYS["made"] = re.search(r"flinch-\S+", made)[0]
    (folder / "flinch.yaml").write_text(made[made.index("keys:") :] + CONFIG)
    (folder / "clinic.key").write_text(KEYS["clinic"] + "\r\n", "utf-8-sig")
    env = {f"KEY_{name.upper()}": key for name, key in KEYS.items()}
    with running("serve", "--engine-url", _scripted.url, "--config", folder / "flinch.yaml", env=env) as server:
        yield server


def bearer(name):
    return {"Authorization": f"Bearer {KEYS[name]}"}


def post(gateway, name, model=MODEL, headers=(), **options):
    body = {"model": model, "messages": [{"role": "user", "content": "a private question"}]}
    return gateway.http.post(CHAT_PATH, json=body, headers=bearer(name) | dict(headers), **options)


@pytest.mark.parametrize("header", [None, "Bearer", "Bearer wrong", f"Basic {KEYS['plain']}", KEYS["plain"]])
@pytest.mark.parametrize(
    "route",
    [
        *(f"POST /v1/{path}" for path in ("chat/completions", "completions", "responses", "embeddings")),
        *("POST /tokenize", "POST /detokenize", "GET /v1/models", f"GET /v1/models/{MODEL}"),
    ],
)
def test_every_route_needs_a_key(gateway, route, header):
    response = gateway.http.request(*route.split(), headers={"Authorization": header} if header else {})
    assert (response.status_code, response.json()["error"]["code"]) == (401, "invalid_api_key")


@pytest.mark.parametrize(("name", "domain"), [("made", "general"), ("clinic", "medical"), ("plain", "general")])
def test_a_key_from_any_source_gets_its_default_domain(gateway, engine, name, domain):
    assert post(gateway, name, headers={"Host": "flinch.example"}).json()["choices"][0]["flinch"]["domain"] == domain
    assert "authorization" not in engine.headers[0]


def test_a_key_cannot_reach_or_see_what_it_is_not_bound_to(gateway, engine):
    assert post(gateway, "clinic", f"{MODEL}@general").status_code == 404
    assert post(gateway, "clinic", headers={"X-Flinch-Domain": "general"}).status_code == 400
    assert post(gateway, "plain", f"{MODEL}@legal").status_code == 404
    assert post(gateway, "other").status_code == 404
    assert not engine.requests
    for name, expected in ("clinic", [MODEL, f"{MODEL}@medical", f"{MODEL}@legal"]), ("other", []):
        assert [card["id"] for card in gateway.http.get("/v1/models", headers=bearer(name)).json()["data"]] == expected


def test_a_key_over_its_rate_is_told_when_to_retry(gateway, engine):
    *allowed, refused = (post(gateway, "slow") for _ in range(3))
    assert [response.status_code for response in (*allowed, refused)] == [200, 200, 429]
    assert 0 < int(refused.headers["retry-after"]) <= 30 and post(gateway, "plain").status_code == 200


def test_a_keys_place_is_freed_however_its_request_ends(gateway, engine):
    engine.play(Script(fault="hang"))
    with ThreadPoolExecutor() as pool:
        abandoned = pool.submit(post, gateway, "single", timeout=2)
        wait_until(lambda: engine.active)
        assert post(gateway, "single").status_code == 429
        assert isinstance(abandoned.exception(), httpx.TimeoutException)
    wait_until(lambda: not engine.active)
    engine.play(Script())
    assert [post(gateway, "single", model).status_code for model in (MODEL, "nope", MODEL)] == [200, 404, 200]


def test_the_log_has_a_json_line_for_a_request_and_no_text_or_key(gateway, engine):
    gateway.http.get("/a-private-path")
    post(gateway, "clinic", "a private model")
    request_id = post(gateway, "clinic").headers["x-request-id"]
    log = wait_until(lambda: request_id in (text := gateway.log.read_text()) and text)
    (line,) = (line for line in map(json.loads, log.splitlines()) if line.get("request_id") == request_id)
    expected = {"status": 200, "key": "clinic", "model": MODEL, "domain": "medical", "verdicts": ["pass:confident"]}
    assert expected.items() <= line.items()
    assert not any(secret in log for secret in ("private", "w0 ", *KEYS.values()))


def test_a_browser_from_another_origin_is_given_no_leave(gateway):
    headers = {"Origin": "https://page.example", "Access-Control-Request-Method": "POST"}
    response = gateway.http.options(CHAT_PATH, headers=headers)
    assert response.status_code == 405 and "access-control-allow-origin" not in response.headers
