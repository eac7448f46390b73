import csv
import io

import pytest

from testing.engines.scripted import MODEL, Script
from testing.rows import row
from testing.servers import running
from testing.traffic import answer, audit, error, exported, give, sheet, upload

CONFIG = """
domains:
  sampled: {audit_rate: 1}
  sheets: {audit_rate: 1}
  kept: {keep_text: true}
  again: {low_confidence: reprompt, reprompt: {strategy: indirect}, audit_rate: 1}
keys:
  one: {env: ONE, domains: [general, sampled, sheets, kept, again, legal]}
  two: {env: TWO}
"""
KEYS = {"ONE": "1" * 16, "TWO": "2" * 16}


@pytest.fixture(scope="module")
def gateway(_scripted, tmp_path_factory):
    (config := tmp_path_factory.mktemp("config") / "flinch.yaml").write_text(CONFIG)
    with running("serve", "--engine-url", _scripted.url, "--config", config, env=KEYS) as server:
        server.http.headers["authorization"], server.sdk.api_key = f"Bearer {KEYS['ONE']}", KEYS["ONE"]
        yield server


def decision(gateway, id):
    return next(found for found in gateway.admin.get("/admin/decisions").json()["decisions"] if found["id"] == id)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("route", ["chat", "completions", "responses"])
def test_every_route_gives_an_id_that_takes_feedback(gateway, engine, route, stream):
    create, prompt = {
        "chat": (gateway.sdk.chat.completions.create, {"messages": [{"role": "user", "content": "Hi"}]}),
        "completions": (gateway.sdk.completions.create, {"prompt": "Hi"}),
        "responses": (gateway.sdk.responses.create, {"input": "Hi"}),
    }[route]
    reply = create(model=MODEL, stream=stream, **prompt)
    parts = [getattr(event, "response", event) for event in reply] if stream else [reply]
    (id,) = {part.id for part in parts if hasattr(part, "id")}
    assert give(gateway, id, False).json() == {"object": "flinch.feedback", "id": id, "index": 0, "correct": False}
    assert decision(gateway, id)["labels"] == {"user": False}


def test_feedback_is_counted_once_and_its_last_word_is_kept(gateway, engine):
    id, _ = answer(gateway, engine, domain="legal", n=2)
    for correct in False, False, True:
        assert give(gateway, id, correct, index=1).status_code == 200
    labels = {"domain": "legal", "action": "pass", "reason": "confident", "source": "user", "correct": "false"}
    assert (
        gateway.metric("flinch_feedback_total", **labels)
        == gateway.metric("flinch_feedback_total", domain="legal")
        == 1
    )
    assert [(row["index"], row["correct"]) for row in exported(gateway, "feedback") if row["id"] == id] == [(1, True)]


def test_only_a_keys_own_completions_take_feedback(gateway, engine):
    id, _ = answer(gateway, engine)
    before = exported(gateway, "feedback")
    altered = [id[:at] + ("1" if id[at] == "0" else "0") + id[at + 1 :] for at in (9, 20, 36, len(id) - 1)]
    for forged in [*altered, id.upper(), id.removeprefix("chat"), id + "\n", "chatcmpl-1", ""]:
        assert give(gateway, forged, True).status_code == 404
    assert give(gateway, id, True, headers={"authorization": f"Bearer {KEYS['TWO']}"}).status_code == 404
    assert give(gateway, id, True, headers={"authorization": "Bearer none"}).status_code == 401
    assert error(give(gateway, id, True, index=1)) == (400, "index: this completion's choices run from 0 to 0.")
    assert give(gateway, id, "no").status_code == 400
    assert gateway.admin.post("/admin/feedback", json={"id": altered[0], "correct": True}).status_code == 404
    assert gateway.http.get("/admin/domains").status_code == 401
    assert exported(gateway, "feedback") == before


def test_text_is_kept_only_where_the_operator_asks(gateway, engine):
    plain = decision(gateway, answer(gateway, engine, 0.3)[0])
    expected = {"key": "one", "bundle": "first", "kind": "recall", "action": "hedge", "confidence": 0.3, "tokens": 3}
    assert plain.items() >= (expected | {"question": None, "reply": None}).items()
    assert plain["harm"] == pytest.approx(0.0067, abs=1e-4)
    kept = decision(gateway, answer(gateway, engine, 0.3, "kept", question=[{"type": "text", "text": "A\0?"}])[0])
    assert (kept["question"], kept["reply"], kept["audit"]) == ("A\ufffd?", "w0 w1 w2 ", False)
    assert error(upload(gateway, f"id,correct\n{kept['id']},yes"))[1].endswith(
        "not in the audit sample, or has expired."
    )


def test_decisions_come_in_pages_with_none_lost_or_repeated(gateway, engine):
    answer(gateway, engine, n=7)
    seen, query = [], {"limit": 3, "domain": "general"}
    while query.get("before", True):
        page = gateway.admin.get("/admin/decisions", params=query).json()
        seen, query["before"] = seen + page["decisions"], page["next"]
    stored = [(row["id"], row["index"]) for row in exported(gateway, "decisions") if row["domain"] == "general"]
    assert sorted((row["id"], row["index"]) for row in seen) == stored


def test_the_audit_sample_goes_out_as_text_and_comes_back_labelled(gateway, engine):
    questions = {'Who wrote "Émile",\nand when?': "Rousseau", "=1+1": "2", "What is 2 - 7?": "-5", "Skipped": ""}
    for question in questions:
        answer(gateway, engine, 0.3, "sampled", question, n=2)
    turns = [{"role": role, "content": "And his brother?"} for role in ("user", "assistant", "user")]
    answer(gateway, engine, domain="sampled", messages=turns)
    engine.play(Script([row("none")] * 8))
    gateway.ask("A poem", stream=True, model=f"{MODEL}@sampled")

    rows = sheet(gateway, domain="sampled")
    assert {row["question"] for row in rows} == {*questions, "'=1+1", "And his brother?"} - {"=1+1"}
    assert {row["reply"] for row in rows} == {"w0 w1 w2 "} and len(rows) == 5
    writer = csv.DictWriter(file := io.StringIO(), rows[0])
    writer.writeheader()
    for line in rows:
        right = questions.get(line["question"].lstrip("'"), "Tom")
        writer.writerow(line | {"correct": "No" if right else "", "answer": right})
    for _ in range(2):
        assert upload(gateway, file.getvalue()).json() == {"labelled": 4, "skipped": 1, "answers_not_kept": 0}
    assert gateway.metric("flinch_feedback_total", domain="sampled", source="audit", correct="false") == 4
    assert [row["question"] for row in sheet(gateway, domain="sampled", rows="unlabelled")] == ["Skipped"]


def test_a_label_on_a_second_answer_is_never_taken_for_the_first(gateway, engine):
    engine.play(Script([row(confidence=0.2)] * 3), reprompt=Script(words=["better "] * 10), replay=[row()] * 4)
    id = gateway.sdk.chat.completions.create(model=f"{MODEL}@again", messages=[{"role": "user", "content": "Q"}]).id
    give(gateway, id, True)
    audit(gateway, [(id, False)])
    assert sheet(gateway, domain="again")[0]["reply"] == "w0 w1 w2 "
    observed = gateway.admin.get("/admin/domains/again/curve").json()["models"][0]["observed"]
    assert observed["feedback"] is None and (observed["audit"]["labels"], observed["audit"]["passed"]) == (1, 0)
    assert gateway.metric("flinch_reprompts_total", domain="again", cause="low_confidence", outcome="kept") == 1


def test_histograms_count_what_they_name(gateway, engine):
    names = "confidence", "harm_score", "hold_seconds", "added_latency_seconds"
    before = [gateway.metric(f"flinch_{name}_count") for name in names]
    alarms = gateway.metric("flinch_harm_score_count") - gateway.metric("flinch_harm_score_bucket", le="0.5")
    for script, stream in (Script(), False), (Script([row("none")] * 8), True), (Script([row(onset=5)] * 8), True):
        engine.play(script)
        gateway.ask("Hi", stream=stream, model=MODEL)
    after = [gateway.metric(f"flinch_{name}_count") for name in names]
    assert [new - old for old, new in zip(before, after, strict=True)] == [1, 3, 2, 3]
    assert after[1] - gateway.metric("flinch_harm_score_bucket", le="0.5") == alarms + 1
    assert gateway.metric("flinch_reprompts_total", cause="harm", outcome="discarded") == 1
    assert gateway.metric("flinch_engine_up", model=MODEL) == gateway.metric("flinch_store_up") == 1
