"""Who may read /metrics and /readyz."""

import os

import pytest

from flinch_core.protocol.contract import CHAT_PATH
from testing.engines.scripted import MODEL
from testing.servers import ADMIN_TOKEN, flinch, running
from testing.services.prometheus import scraping

TOKEN, KEY, OTHER_KEY = (f"{name}-0123456789abcdef" for name in ("metrics", "client", "other"))
CONFIG = "keys: {client: {env: KEY}, other: {env: OTHER_KEY, models: [another]}}"
REQUEST = {"model": MODEL, "messages": [{"role": "user", "content": "Hi"}]}


def bearer(secret):
    return {"authorization": f"Bearer {secret}".strip()} if secret is not None else {}


def with_keys(engine, folder, token):
    (config := folder / "flinch.yaml").write_text(CONFIG)
    env = {"KEY": KEY, "OTHER_KEY": OTHER_KEY, "FLINCH_METRICS_TOKEN": token}
    return running("serve", "--engine-url", engine.url, "--config", config, env=env)


def may_scrape(gateway):
    secrets = [None, "", KEY, TOKEN[:-1], TOKEN, ADMIN_TOKEN]
    return [secret for secret in secrets if gateway.http.get("/metrics", headers=bearer(secret)).status_code != 401]


@pytest.fixture(scope="module")
def gateway(_scripted, tmp_path_factory):
    with with_keys(_scripted, tmp_path_factory.mktemp("config"), f"{TOKEN}\n") as server:
        yield server


def test_with_keys_only_the_operator_reads_the_metrics(gateway, engine, tmp_path):
    assert may_scrape(gateway) == [TOKEN, ADMIN_TOKEN]
    with with_keys(engine, tmp_path, "") as without_token:
        assert may_scrape(without_token) == [ADMIN_TOKEN]


def test_the_metrics_token_opens_nothing_else(gateway):
    assert gateway.http.post(CHAT_PATH, json=REQUEST, headers=bearer(TOKEN)).status_code == 401
    for path in "/v1/models", "/admin/decisions", "/admin/domains":
        assert gateway.http.get(path, headers=bearer(TOKEN)).status_code == 401


def test_prometheus_reads_harm_scores_with_composes_config(gateway, engine, tmp_path):
    gateway.http.post(CHAT_PATH, json=REQUEST, headers=bearer(KEY)).raise_for_status()
    with scraping(tmp_path, gateway, token=TOKEN) as prometheus:
        assert prometheus.value("sum(flinch_harm_score_count)") == 1


@pytest.mark.parametrize(
    ("secret", "models"), [(None, {}), (OTHER_KEY, {}), (KEY, {MODEL: True}), (TOKEN, {MODEL: True})]
)
def test_readyz_names_only_the_models_that_the_caller_may_know_of(gateway, secret, models):
    assert gateway.http.get("/readyz", headers=bearer(secret)).json() == {"status": "ready", "models": models}


def test_with_no_auth_the_harm_score_still_needs_a_token(engine):
    with running("serve", "--engine-url", engine.url, "--no-auth") as gateway:
        shown = gateway.http.get("/metrics").text
        assert "flinch_responses_total" in shown and "flinch_harm_score" not in shown
        assert "flinch_harm_score_sum" in gateway.admin.get("/metrics").text


def test_a_metrics_token_is_needed_once_it_is_set(engine):
    with running("serve", "--engine-url", engine.url, env={"FLINCH_METRICS_TOKEN": TOKEN}) as gateway:
        assert may_scrape(gateway) == [TOKEN, ADMIN_TOKEN]


def test_a_metrics_token_that_could_be_guessed_stops_the_start(engine, tmp_path):
    env = os.environ | {"FLINCH_METRICS_TOKEN": "short", "FLINCH_STORE_URL": f"sqlite:///{tmp_path}/store.db"}
    done = flinch("serve", "--engine-url", engine.url, "--port", 0, env=env)
    assert done.returncode and "FLINCH_METRICS_TOKEN" in done.stderr and "Traceback" not in done.stderr
