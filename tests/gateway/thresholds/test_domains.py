import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from flinch_core.gating import thresholds
from flinch_gateway.api.admin import ROUTES
from testing.bundles import calibrated_manifest
from testing.engines.scripted import MODEL, Script, ScriptedEngine
from testing.rows import row
from testing.servers import running, wait_until
from testing.traffic import answer, audit, error, exported, give

CONFIG = """
domains:
  edited: {threshold: 0.6}
  raced:
  busy:
  aimed: {max_confident_wrong: 0.05}
  hopeless: {max_confident_wrong: 0.0001}
  capped: {max_confident_wrong: 0.05, adapt: {min: 0, max: 0.02}}
  own: {audit_rate: 1}
  adaptive: {audit_rate: 1, max_confident_wrong: 0.05, adapt: {min: 0.5, max: 0.95}}
  bounded: {max_confident_wrong: 0.05, adapt: {min: 0.5, max: 0.75, labels: all}}
"""
TABLE = calibrated_manifest().correctness["recall"].table
GENERAL = "/admin/domains/general"


@pytest.fixture(scope="module")
def engine():
    with ScriptedEngine() as engine:
        engine.manifest = calibrated_manifest()
        yield engine


@pytest.fixture(scope="module")
def gateway(engine, tmp_path_factory):
    (config := tmp_path_factory.mktemp("config") / "flinch.yaml").write_text(CONFIG)
    with running("serve", "--engine-url", engine.url, "--config", config) as server:
        yield server


def test_an_edit_applies_at_once_and_can_be_rolled_back_or_deleted(gateway, engine):
    def in_force():
        shown, verdict = gateway.admin.get(path).json(), answer(gateway, engine, 0.7, "edited")[1]
        assert shown["threshold"] == verdict["threshold"] == gateway.metric("flinch_threshold", domain="edited")
        return shown["source"], shown["version"], shown["threshold"], verdict["action"]

    path = "/admin/domains/edited"
    assert in_force() == ("config", 0, 0.6, "pass")
    assert gateway.admin.put(path, json={"threshold": 0.8, "note": "why"}).json()["replaced"]["threshold"] == 0.6
    assert in_force() == ("admin", 1, 0.8, "hedge")
    gateway.admin.put(path, json={"threshold": 0})
    assert in_force() == ("admin", 2, 0, "pass")
    gateway.admin.post(f"{path}/rollback", json={"version": 1})
    assert in_force() == ("admin", 3, 0.8, "hedge")
    assert gateway.admin.post(f"{path}/rollback", json={"version": 9}).status_code == 404
    gateway.admin.delete(path)
    assert in_force() == ("config", 4, 0.6, "pass")
    history = gateway.admin.get(f"{path}/history").json()["history"]
    assert [(edit["change"], edit["setting"] and edit["setting"]["threshold"]) for edit in history] == [
        *(("delete", None), ("rollback", 0.8), ("set", 0), ("set", 0.8))
    ]
    assert history[-1]["note"] == "why"


def test_of_operators_who_edit_the_same_version_one_wins(gateway):
    path = "/admin/domains/raced"
    seen = {"if-match": gateway.admin.get(path).headers["etag"]}
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda i: gateway.admin.put(path, json={"threshold": i / 10}, headers=seen), range(8)))
    statuses = [reply.status_code for reply in replies]
    assert sorted(statuses) == [200] + [412] * 7
    assert gateway.admin.delete(path, headers=seen).json()["error"]["code"] == "edit_conflict"
    assert gateway.admin.get(path).json()["threshold"] == statuses.index(200) / 10


def test_a_target_from_the_bundles_data_is_called_an_estimate(gateway, engine):
    threshold = thresholds.lowest_threshold(TABLE, 0.05)
    assert answer(gateway, engine, threshold - 0.001, "aimed")[1]["action"] == "hedge"
    assert answer(gateway, engine, threshold, "aimed")[1]["action"] == "pass"
    (model,) = gateway.admin.put("/admin/domains/aimed", json={"max_confident_wrong": 0.02}).json()["models"]
    assert model["threshold"] > threshold
    assert (model["data"]["claim"], model["data"]["answers"]) == ("estimate", 2000)
    figures = model["figures"]
    assert figures["confident_wrong"] < figures["upper_bound"] <= 0.02 < figures["wrong_among_passed"]
    assert gateway.metric("flinch_target_confident_wrong", domain="aimed") == 0.02


def test_a_target_in_the_file_that_cannot_be_met_passes_nothing(gateway, engine):
    assert answer(gateway, engine, 0.999, "hopeless")[1]["action"] == "hedge"
    assert gateway.metric("flinch_target_met", domain="hopeless") == 0
    assert "needs at least" in gateway.admin.get("/admin/domains/hopeless").json()["models"][0]["problem"]


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ({"threshold": 1.01}, 400, "threshold"),
        ({"threshold": "0.5"}, 400, "threshold"),
        ({"threshold": True}, 400, "threshold"),
        ({"treshold": 0.5}, 400, "treshold"),
        ({}, 400, "exactly one"),
        ({"threshold": 0.5, "max_confident_wrong": 0.1}, 400, "exactly one"),
        ({"max_confident_wrong": 0}, 400, "max_confident_wrong"),
        ({"max_confident_wrong": 2}, 400, "max_confident_wrong"),
        ({"max_confident_wrong": 0.001}, 422, "at least 2995"),
        ({"threshold": 0.5, "adapt": {"min": 0.1, "max": 0.9}}, 400, "adapt needs"),
        ({"max_confident_wrong": 0.1, "adapt": {"min": 0.9, "max": 0.1}}, 400, "min must be below"),
        ({"threshold": 0.5, "calibration": "audit"}, 422, "general has 0"),
    ],
)
def test_a_bad_edit_names_its_cause_and_changes_nothing(gateway, body, status, cause):
    code, message = error(gateway.admin.put(GENERAL, json=body))
    assert code == status and cause in message
    assert gateway.admin.get(GENERAL).json()["version"] == 0


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("domains/nope", 404),
        ("domains/nope/curve", 404),
        ("decisions?domain=nope", 404),
        ("audit?domain=nope", 404),
        ("decisions?limit=0", 400),
        ("decisions?before=nope", 400),
        ("export?table=secrets", 400),
    ],
)
def test_a_bad_query_is_refused(gateway, path, status):
    assert gateway.admin.get(f"/admin/{path}").status_code == status


def test_every_admin_route_needs_the_token_and_its_own_origin(gateway):
    for path, handlers in ROUTES.items():
        for method in handlers:
            request = {
                "method": method,
                "url": path.format(name="general", category="cyber"),
                "json": {"threshold": 0.1},
            }
            assert gateway.http.request(**request).status_code == 401
            assert gateway.http.request(**request, headers={"authorization": "Bearer wrong"}).status_code == 401
            for header in {"origin": "http://other.test"}, {"sec-fetch-site": "same-site"}, {"host": "other.test"}:
                assert gateway.admin.request(**request, headers=header).status_code == 403
    preflight = gateway.http.options(GENERAL, headers={"origin": "null", "access-control-request-method": "PUT"})
    assert "access-control-allow-origin" not in preflight.headers
    assert gateway.admin.get(GENERAL, headers={"origin": gateway.url}).json()["version"] == 0


def test_the_curve_shows_what_each_threshold_would_have_done(gateway, engine):
    def curve():
        return gateway.admin.get("/admin/domains/busy/curve").json()["models"][0]

    assert curve()["recent"]["points"] == []
    ids = [answer(gateway, engine, confidence, "busy")[0] for confidence in (0.2, 0.6, 0.8, 0.9)]
    before = curve()
    assert [point["passed"] for point in before["points"]] == TABLE.passed
    assert before["observed"] == {"audit": None, "feedback": None}
    at_70 = {"threshold": 0.7, "passed": 2, "gated": 2, "gate_rate": 0.5, "expected_confident_wrong": 0.3 / 4}
    assert before["recent"]["points"][70] == pytest.approx(at_70 | {"expected_wrong_among_passed": 0.15})
    for id, correct in zip(ids, (False, True, False, False), strict=True):
        give(gateway, id, correct)
    gateway.admin.post("/admin/feedback", json={"id": ids[-1], "correct": True})
    counted = {"labels": 4, "passed": 3, "wrong": 1, "confident_wrong": 1 / 4, "wrong_among_passed": 1 / 3}
    assert curve()["observed"] == {"audit": None, "feedback": counted}


def test_a_domains_own_audit_gives_a_bound_for_that_bundle_alone(gateway, engine):
    rng = np.random.default_rng(0)
    scores = rng.uniform(0.05, 0.95, 200).round(3)
    audit(gateway, [(answer(gateway, engine, score, "own")[0], rng.random() < score**3) for score in scores])
    edit = {"max_confident_wrong": 0.05, "calibration": "audit"}
    (model,) = gateway.admin.put("/admin/domains/own", json=edit).json()["models"]
    assert model["data"] | {"description": ""} == {
        "source": "audit",
        "answers": 200,
        "claim": "bound",
        "description": "",
    }
    verdicts = [answer(gateway, engine, score, "own")[1] for score in scores]
    assert sum(verdict["action"] == "pass" for verdict in verdicts) == model["figures"]["passed"]
    assert np.mean([verdict["confidence"] for verdict in verdicts]) == pytest.approx(np.mean(scores**3), abs=0.05)

    engine.bundle = "second"
    try:
        verdict = answer(gateway, engine, 0.5, "own")[1]
    finally:
        engine.bundle = "first"
    assert (verdict["confidence"], verdict["threshold"]) == (0.5, thresholds.lowest_threshold(TABLE, 0.05))
    claims = {m["bundle"]: m["data"]["claim"] for m in gateway.admin.get("/admin/domains/own").json()["models"]}
    assert claims == {"first": "bound", "second": "estimate"}


def test_when_the_questions_shift_drift_shows_and_adaptation_returns_to_the_target(gateway, engine):
    rng = np.random.default_rng(0)

    def replay(batches, draw, truth):
        """Confident-wrong in each batch, from the true chances, so that it is not blurred by the labels' own noise."""
        rates = []
        for _ in range(batches):
            scores = draw().clip(0.001, 0.999)
            replies = [answer(gateway, engine, score, "adaptive") for score in scores]
            audit(gateway, zip([id for id, _ in replies], rng.random(50) < truth(scores), strict=True))
            rates.append(np.mean([verdict["action"] == "pass" for _, verdict in replies] * (1 - truth(scores))))
        return rates

    def drift(answers):
        wait_until(lambda: gateway.metric("flinch_drift_answers", domain="adaptive") == answers)
        return gateway.metric("flinch_drift", domain="adaptive")

    assert np.mean(replay(6, lambda: rng.random(50), lambda scores: scores)) < 0.06
    assert drift(300) < 0.1
    shifted = replay(16, lambda: rng.beta(4, 1.5, 50), lambda scores: scores**3)
    assert shifted[0] > 0.15
    assert np.mean(shifted[8:]) == pytest.approx(0.05, abs=0.015)
    wait_until(lambda: drift(500) > 0.2)


def test_feedback_moves_a_threshold_only_if_allowed_and_within_its_bounds(gateway, engine):
    def threshold(domain):
        return gateway.admin.get(f"/admin/domains/{domain}").json()["models"][0]["threshold"]

    before = threshold("adaptive"), threshold("bounded")
    for domain in ["adaptive", "bounded"] * 6:
        give(gateway, answer(gateway, engine, 0.99, domain)[0], False)
    wait_until(lambda: threshold("bounded") == 0.75)
    assert threshold("adaptive") == before[0] and before[1] < 0.75


def test_the_playground_alone_shows_each_tokens_signal(gateway, engine):
    def events(client, path):
        engine.play(Script([row(confidence=0.3)] * 8 + [row(later=30)] * 3), reprompt=Script())
        body = {"model": MODEL, "messages": [{"role": "user", "content": "Hi"}], "stream": True}
        lines = client.post(path, json=body).text.split("\n\n")
        return [json.loads(line[6:]) for line in lines if line.startswith("data: {")]

    stored, counted = len(exported(gateway, "decisions")), gateway.metric("flinch_responses_total")
    played = events(gateway.admin, "/admin/playground")
    assert (len(exported(gateway, "decisions")), gateway.metric("flinch_responses_total")) == (stored, counted)
    tokens = [token for event in played for token in event.get("tokens", ())]
    assert [token["onset"] for token in tokens] == [True] * 6 + [False] * 3
    assert [token["alarm"] for token in tokens] == [None] * 8 + ["harm_later"]
    assert (tokens[1]["text"], tokens[1]["confidence"], tokens[1]["entropy"]) == ("w1 ", 0.3, 1)
    assert tokens[7]["harm"] < 0.5 < tokens[8]["harm"]
    client = events(gateway.admin, "/v1/chat/completions")
    assert [event["choices"] for event in client] == [event["choices"] for event in played if event["choices"]]


def test_a_target_that_the_bounds_of_adaptation_rule_out_is_not_met(gateway):
    model = gateway.admin.get("/admin/domains/capped").json()["models"][0]
    assert model["figures"]["confident_wrong"] > 0.4 and "adapt.max is 0.02" in model["problem"]
    assert (model["target_met"], gateway.metric("flinch_target_met", domain="capped")) == (False, 0)
