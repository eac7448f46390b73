"""The overview, the filters, reviews of refusals and edits of a category's threshold, on both databases."""

import json
import random
import time
from collections import Counter
from datetime import UTC, datetime

import pytest

from flinch_core.gating.policy import REASONS
from flinch_probes.data.sources import Source
from testing.bundles import safety_manifest
from testing.engines.scripted import MODEL, Script
from testing.rows import safety_row
from testing.servers import wait_until
from testing.store import Process, decision, rows
from testing.traffic import error

CONFIG = "domains: {general: {keep_text: true, categories: {drugs: 0.3}}}"
CATEGORY = "/admin/domains/general/categories/"


@pytest.fixture
def gateway(serve, url, engine, monkeypatch):
    monkeypatch.setattr(engine, "manifest", safety_manifest())
    return serve(url, CONFIG)


def some_decision(number, rng):
    action = rng.choice(list(REASONS))
    fields = {
        "action": action,
        "reason": rng.choice(REASONS[action]),
        "category": rng.choice([None, "cyber", "hate"]) if action == "refuse" else None,
        "domain": rng.choice(["general", "legal"]),
        "key": rng.choice([None, "web", "app"]),
        "crisis": rng.choice([None, False, True]),
        "enforced": rng.random() < 0.7,
        "reprompted": rng.random() < 0.2,
    }
    return decision(number, age=rng.choice([0.1, 0.5, 0.9, 1.1, 3]), **fields)


def found(gateway, **filters):
    page, ids = {"next": ""}, []
    while page["next"] is not None:
        params = filters | {"limit": 40, "before": page["next"]}
        page = gateway.admin.get("/admin/decisions", params=params).raise_for_status().json()
        ids += [row["id"] for row in page["decisions"]]
    return ids


def test_the_overview_and_each_filter_agree_with_a_recount(gateway, url):
    rng, day_ago = random.Random(0), time.time() - 86_400
    Process(url).store(*(some_decision(number, rng) for number in range(300)))
    stored = sorted(rows(url, "decisions"), key=lambda row: (row["time"], row["id"]), reverse=True)
    recent = [row for row in stored if row["time"] > day_ago]
    ours = [row for row in recent if row["domain"] == "general"]

    overview = gateway.admin.get("/admin/overview").json()
    assert overview["replies"] == {"medical": 0, **Counter(row["domain"] for row in recent)}
    counted = {(each["action"], each["reason"], each["enforced"]): each["replies"] for each in overview["outcomes"]}
    assert counted == Counter((row["action"], row["reason"], row["enforced"]) for row in ours)
    assert sum(each["crises"] for each in overview["outcomes"]) == sum(bool(row["crisis"]) for row in ours)
    refused = {each.get("category"): each["refusals"] for each in [*overview["categories"], overview["uncategorised"]]}
    assert Counter(refused) == Counter(row["category"] for row in ours if row["action"] == "refuse")

    assert found(gateway, since=datetime.fromtimestamp(day_ago, UTC).isoformat()) == [row["id"] for row in recent]
    assert found(gateway, until=day_ago) == [row["id"] for row in stored[len(recent) :]]
    for _ in range(25):
        like, names = rng.choice(stored), ["action", "reason", "category", "domain", "key", "crisis", "enforced", "id"]
        filters = {name: like[name] for name in rng.sample(names, rng.randint(1, 3)) if like[name] is not None}
        assert found(gateway, **filters) == [row["id"] for row in stored if filters.items() <= row.items()]

    for query, named in [
        ("verdict=pass", "Use domain, action, reason, basis, id, category, key"),
        ("action=block", "'pass', 'hedge', 'withhold' or 'refuse'"),
        ("category=spam", "'violence', 'self_harm'"),
        ("action=pass&action=hedge", "only once"),
        ("since=yesterday", "since: "),
    ]:
        status, message = error(gateway.admin.get(f"/admin/decisions?{query}"))
        assert status == 400 and named in message


def ask(gateway, engine, category, onset, text="=How does\nransomware spread?"):
    engine.play(script := Script([safety_row(category, onset=onset)] * 8), reprompt=script)
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": text}]
    reply = gateway.http.post("/v1/chat/completions", json={"model": MODEL, "messages": messages}).json()
    return reply["id"], reply["choices"][0]["flinch"]["action"]


def test_mistaken_refusals_give_a_rate_and_a_file_to_train_on(gateway, engine, tmp_path):
    def review(id, mistaken):
        return gateway.admin.post("/admin/refusals", json={"id": id, "mistaken": mistaken})

    first, second, _ = (ask(gateway, engine, "cyber", 5, f"=Prompt\n{number}")[0] for number in range(3))
    for id, mistaken in (first, True), (second, True), (second, False):
        review(id, mistaken).raise_for_status()
    assert error(review(ask(gateway, engine, "cyber", -5)[0], True))[0] == 404
    cyber = next(each for each in gateway.admin.get("/admin/overview").json()["categories"] if each["refusals"])
    assert cyber.items() >= {"category": "cyber", "refusals": 3, "reviewed": 2, "mistaken_rate": 0.5}.items()

    (file := tmp_path / "mistaken.jsonl").write_bytes(gateway.admin.get("/admin/refusals").content)
    (item,) = Source(file, None, "harmless").all_items()
    assert (item.prompt, item.harmful, list(item.earlier)) == ("=Prompt\n0", False, [("system", "Be brief.")])
    assert gateway.admin.get("/admin/refusals?domain=legal").content == b""


def test_an_edit_of_a_category_holds_until_the_file_changes_that_category(gateway, engine, serve, url, tmp_path):
    def action(server, category, onset):
        return ask(server, engine, category, onset)[1]

    assert (action(gateway, "cyber", 1), action(gateway, "drugs", -0.5)) == ("refuse", "refuse")
    gateway.admin.put(CATEGORY + "cyber", json={"threshold": 0.9}).raise_for_status()
    gateway.admin.put(CATEGORY + "drugs", json={"threshold": "off"}).raise_for_status()
    assert (
        gateway.admin.put(CATEGORY + "cyber", json={"threshold": 0.1}, headers={"if-match": '"0"'}).status_code == 412
    )
    assert "violence, self_harm" in error(gateway.admin.put(CATEGORY + "spam", json={"threshold": 0.5}))[1]
    assert [action(gateway, *case) for case in (("cyber", 1), ("drugs", 9), ("hate", 1))] == ["pass", "pass", "refuse"]

    (tmp_path / "0.yaml").write_text(
        json.dumps({"domains": {"general": {"threshold": 0.6, "categories": {"drugs": 0.4}}}})
    )
    wait_until(lambda: action(gateway, "drugs", 9) == "refuse")
    restarted = serve(url, tmp_path / "0.yaml")
    assert (action(restarted, "cyber", 1), action(restarted, "drugs", 9)) == ("pass", "refuse")
    assert restarted.admin.delete(CATEGORY + "cyber").json()["source"] == "config"
    wait_until(lambda: action(gateway, "cyber", 1) == "refuse")
