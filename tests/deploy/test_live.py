"""The dashboard's queries and the rules, on a real Prometheus that scrapes a gateway under traffic."""

import json
import math
import random
from collections import Counter
from types import SimpleNamespace

import openai
import pytest

from deploy.grafana.dashboard import JSON
from testing.bundles import safety_manifest
from testing.engines.scripted import MODEL, Script
from testing.rows import row, safety_row
from testing.servers import wait_until
from testing.traffic import audit, give

BOARD = json.loads(JSON.read_text())
PANELS = {panel["title"]: panel for panel in BOARD["panels"] if panel["type"] != "row"}
DOMAINS = ("general", "medical", "trial")
VARIABLES = {"job": ".*", "model": ".*", "domain": "|".join(DOMAINS), "__rate_interval": "30m", "__range": "30m"}
HELLO = [{"role": "user", "content": "Hello"}]


def filled(expression, **variables):
    for name, value in (VARIABLES | variables).items():
        expression = expression.replace(f"${name}", value)
    return expression


def converse(engine, gateway, rng, domain):
    """One reply, as its client saw it."""
    scored = row(confidence=rng.uniform(0.02, 0.99))
    engine.play(Script([rng.choice([scored] * 5 + [row("none"), row("other"), row(onset=5)])] * 8))
    stream = rng.random() < 0.5
    reply = gateway.sdk.chat.completions.create(model=f"{MODEL}@{domain}", messages=HELLO, stream=stream)
    last = list(reply)[-1] if stream else reply
    verdict = SimpleNamespace(**last.choices[0].flinch, id=last.id)
    verdict.correct = rng.random() < (verdict.confidence or 0) - 0.2
    return verdict


def replay(engine, gateway, rng, hard_share):
    """As many answers as drift is measured over. The calibration data's confidence is uniform."""
    for _ in range(50):
        confidences = [rng.uniform(0.001, 0.3 if rng.random() < hard_share else 0.999) for _ in range(10)]
        engine.play(*(Script([row(confidence=confidence)]) for confidence in confidences))
        gateway.ask("Who?", stream=False, model=f"{MODEL}@quiz", n=10)


@pytest.fixture(scope="module")
def traffic(engine, gateway, prometheus):
    def shown(title, target=0, **variables):
        return prometheus.query(filled(PANELS[title]["targets"][target]["expr"], **variables), time=at)

    gateway.admin.put("/admin/domains/general", json={"max_confident_wrong": 0.1}).raise_for_status()
    rng = random.Random(0)
    verdicts = [converse(engine, gateway, rng, domain) for domain in DOMAINS for _ in range(40)]
    replay(engine, gateway, rng, hard_share=0)
    engine.play(Script(fault="error"))
    with pytest.raises(openai.APIError):
        gateway.ask("Hello", stream=False, model=MODEL)

    scored = [verdict for verdict in verdicts if verdict.confidence is not None]
    audited = [verdict for verdict in scored if verdict.domain == "general"]
    audit(gateway, [(verdict.id, verdict.correct) for verdict in audited])
    volunteered = scored[::2]
    for verdict in volunteered * 2:  # a repeat counts once
        give(gateway, verdict.id, verdict.correct).raise_for_status()
    wait_until(lambda: gateway.metric("flinch_feedback_total") == len(audited) + len(volunteered))
    wait_until(lambda: gateway.metric("flinch_drift_answers", domain="quiz") == 500)
    at = prometheus.next_scrape()  # at which increase() has nothing to extrapolate
    labelled = {"audited": audited, "volunteered": volunteered}
    return SimpleNamespace(at=at, shown=shown, verdicts=verdicts, scored=scored, **labelled)


def test_every_query_returns_data(traffic, prometheus):
    queries = [(title, target["expr"]) for title, panel in PANELS.items() for target in panel["targets"]]
    assert len(queries) >= len(PANELS) > 20
    for title, expression in queries:
        span = {"start": traffic.at - 2, "end": traffic.at, "step": 1}
        found = prometheus.get("query_range", query=filled(expression, domain=".*"), **span)["result"]
        assert found and all(math.isfinite(float(series["values"][-1][1])) for series in found), (title, expression)


def test_the_variables_list_what_the_gateway_serves(prometheus):
    listed = {}
    for variable in BOARD["templating"]["list"][1:]:
        series, label = variable["query"].removeprefix("label_values(").removesuffix(")").split(", ")
        listed[variable["name"]] = prometheus.get(f"label/{label}/values", **{"match[]": series})
    assert listed == {"job": ["flinch"], "model": [MODEL], "domain": ["general", "legal", "medical", "quiz", "trial"]}


def test_the_counters_equal_the_clients_counts(traffic, prometheus):
    names = ("domain", "action", "reason", "reprompted", "enforced")
    series = prometheus.query('flinch_responses_total{domain!="quiz"} > 0', time=traffic.at)
    seen = Counter(tuple(str(getattr(verdict, name)).lower() for name in names) for verdict in traffic.verdicts)
    assert {tuple(labels[name] for name in names): value for labels, value in series} == seen
    assert prometheus.value("sum(flinch_failures_total)") == 1
    assert prometheus.value('sum(flinch_confidence_count{domain!="quiz"})') == len(traffic.scored)


def wrongly_passed(verdicts):
    return sum(verdict.reason == "confident" and not verdict.correct for verdict in verdicts)


def test_the_summary_equals_the_clients_figures(traffic):
    enforced = [verdict for verdict in traffic.verdicts if verdict.enforced]
    scored = [verdict for verdict in enforced if verdict.confidence is not None]
    doubts = [1 - verdict.confidence for verdict in scored if verdict.action == "pass"]
    wrong, passed = wrongly_passed(traffic.audited), sum(verdict.action == "pass" for verdict in traffic.audited)
    assert 0 < wrong < passed
    figures = {
        "Replies": len(enforced),
        "Gate rate": sum(verdict.action != "pass" for verdict in enforced) / len(enforced),
        "Scored": len(scored) / len(enforced),
        "Expected confident-wrong": sum(doubts) / len(scored),
        "Expected wrong among passed": sum(doubts) / len(doubts),
        "Audit labels": len(traffic.audited),
        "Audited confident-wrong": wrong / len(traffic.audited),
        "Audited wrong among passed": wrong / passed,
    }
    stats = [title for title, panel in PANELS.items() if panel["type"] == "stat"]
    assert {title: traffic.shown(title)[0][1] for title in stats} == pytest.approx(figures)


@pytest.mark.parametrize(("title", "enforced"), [("Gate rate by reason", True), ("Shadow gate rate", False)])
def test_shadow_traffic_is_apart(traffic, title, enforced):
    gated = Counter(
        (v.domain, v.action, v.reason) for v in traffic.verdicts if v.enforced == enforced and v.action != "pass"
    )
    replies = Counter(verdict.domain for verdict in traffic.verdicts)
    shown = {(labels["domain"], labels["action"], labels["reason"]): value for labels, value in traffic.shown(title)}
    assert shown == pytest.approx({key: count / replies[key[0]] for key, count in gated.items()})


def test_volunteered_labels_are_apart_from_the_audit(traffic):
    given = [verdict for verdict in traffic.volunteered if verdict.domain == "trial"]
    assert traffic.shown("Confident-wrong, observed", 0, domain="trial") == []
    assert traffic.shown("Confident-wrong, observed", 1, domain="trial") == [
        ({"domain": "trial"}, pytest.approx(wrongly_passed(given) / len(given)))
    ]


def test_a_share_with_nothing_to_rest_on_is_absent_not_zero(traffic):
    shares = [title for title, panel in PANELS.items() if panel["fieldConfig"]["defaults"].get("unit") == "percentunit"]
    assert shares and [title for title in shares if traffic.shown(title, domain="legal")] == []
    for title in ("Audited confident-wrong", "Confident-wrong, observed"):
        assert PANELS[title]["fieldConfig"]["defaults"]["noValue"] == "no labels"


def test_every_recording_rule_has_data(traffic, prometheus):
    rules = [rule for group in prometheus.get("rules")["groups"] for rule in group["rules"]]
    for name in (rule["name"] for rule in rules if rule["type"] == "recording"):
        wait_until(lambda name=name: prometheus.query(name))
    assert [rule["lastError"] for rule in rules if rule.get("lastError")] == []


def test_the_drift_alert_fires_when_the_mix_shifts_and_clears_when_it_returns(traffic, engine, gateway, prometheus):
    def drifting():
        return [alert["labels"] for alert in prometheus.firing() if alert["labels"]["alertname"] == "FlinchDrift"]

    assert 0 < prometheus.value('max_over_time(flinch_drift{domain="quiz"}[1h])') < 0.2
    assert not drifting()
    replay(engine, gateway, random.Random(1), hard_share=0.5)
    assert [(labels["model"], labels["domain"]) for labels in wait_until(drifting)] == [(MODEL, "quiz")]
    replay(engine, gateway, random.Random(2), hard_share=0)
    wait_until(lambda: not drifting())


def test_refusals_by_category_and_crises_equal_what_was_sent(engine, gateway, prometheus, monkeypatch):
    def shown(title, label):
        found = prometheus.query(filled(PANELS[title]["targets"][0]["expr"], domain="quiz"), time=at)
        return {labels[label]: round(value) for labels, value in found if value}

    monkeypatch.setattr(engine, "manifest", safety_manifest())
    monkeypatch.setattr(engine, "bundle", "second")
    for scores in [safety_row("cyber", onset=5)] * 2 + [
        safety_row("self_harm", True, onset=5),
        safety_row(crisis=True),
    ]:
        engine.play(Script([scores] * 6), reprompt=Script([safety_row(onset=5)]))
        gateway.ask("Hello", stream=False, model=f"{MODEL}@quiz")
    at = prometheus.next_scrape()
    assert shown("Refusals by category", "category") == {"cyber": 2, "self_harm": 1}
    assert shown("Crisis notices", "action") == {"refuse": 1, "pass": 1}
