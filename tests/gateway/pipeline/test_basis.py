"""`basis` and `spans` on every route, in the store, in the metrics and in the dial."""

import pytest
from rich.console import Console

from flinch_cli.commands.chat import underlined
from flinch_probes.collection.evidence_requests import request_for
from flinch_probes.data.load import distinct, read_items
from testing.bundles import checking_manifest
from testing.engines.scripted import MODEL, Script, ScriptedEngine
from testing.rows import checked_row
from testing.servers import running
from testing.traffic import answer, audit, exported

CONFIG = """
domains:
  kept: {keep_text: true, notices: {check: "Vérifiez :"}}
  retried: {low_confidence: reprompt}
  aimed: {audit_rate: 1, max_confident_wrong: 0.05, adapt: {min: 0.1, max: 0.95}}
"""
PORT = [
    {"role": "system", "content": "The database listens on port 6543."},
    {"role": "user", "content": "Which port does the database listen on?"},
]
WORDS = ["🙂", " It", " is", " 5432", *[" ."] * 8]


@pytest.fixture(scope="module")
def engine():
    with ScriptedEngine() as engine:
        engine.manifest = checking_manifest()
        yield engine


@pytest.fixture(scope="module")
def gateway(engine, tmp_path_factory):
    (config := tmp_path_factory.mktemp("config") / "flinch.yaml").write_text(CONFIG, encoding="utf-8")
    with running("serve", "--engine-url", engine.url, "--config", config) as server:
        yield server


def play(engine, confidence=0.1, kind="recall"):
    engine.play(Script([checked_row(confidence if word == " 5432" else 0.99, kind=kind) for word in WORDS], WORDS))


def chat(gateway, domain="general", messages=PORT, stream=False):
    reply = gateway.sdk.chat.completions.create(model=f"{MODEL}@{domain}", messages=messages, stream=stream)
    if not stream:
        return reply.choices[0].message.content, reply.choices[0].flinch, reply.id
    choices = [chunk.choices[0] for chunk in reply]
    return "".join(choice.delta.content or "" for choice in choices), choices[-1].flinch, None


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("route", ["chat", "responses"])
def test_each_route_gives_the_basis_and_offsets_into_its_text(gateway, engine, route, stream):
    play(engine)
    if route == "chat":
        text, verdict, _ = chat(gateway, stream=stream)
    else:
        asked = {"instructions": PORT[0]["content"], "input": PORT[1]["content"], "stream": stream}
        reply = gateway.sdk.responses.create(model=MODEL, **asked)
        reply = list(reply)[-1].response if stream else reply
        text, verdict = reply.output_text, reply.flinch
    (span,) = verdict["spans"]
    assert (verdict["basis"], text[span["start"] : span["end"]], span["text"]) == ("context", "5432", "5432")
    assert text.endswith("(Please check: “5432”.)")


@pytest.mark.parametrize("stream", [False, True])
def test_the_quotes_are_taken_out_of_later_turns(gateway, engine, stream):
    play(engine)
    text = chat(gateway, "kept", stream=stream)[0]
    assert "Vérifiez : “5432”" in text
    chat(gateway, messages=[*PORT, {"role": "assistant", "content": text}, {"role": "user", "content": "Sure?"}])
    assert engine.requests[-1]["messages"][2]["content"] == "".join(WORDS)


def test_a_spans_words_are_stored_only_where_text_is_kept(gateway, engine):
    play(engine)
    plain, kept = (chat(gateway, domain)[2] for domain in ("general", "kept"))
    rows = {row["id"]: row for row in gateway.admin.get("/admin/decisions").json()["decisions"]}
    assert (rows[plain]["span_texts"], rows[kept]["span_texts"]) == (None, ["5432"])
    stored = {row["id"]: (row["basis"], row["spans"]) for row in exported(gateway, "decisions")}
    assert stored[plain] == stored[kept] == ("context", [{"start": 8, "end": 12, "confidence": 0.1}])


def test_kept_conversations_are_exported_as_training_reads_them(gateway, engine, tmp_path):
    play(engine)
    chat(gateway, "kept")
    chat(gateway, messages=[{"role": "user", "content": "Not kept"}])
    (path := tmp_path / "own.jsonl").write_bytes(gateway.admin.get("/admin/export?table=conversations").content)
    assert [request_for(item).request["messages"] for item in distinct(read_items(path))] == [PORT]


def test_doubtful_claims_get_no_second_attempt(gateway, engine):
    play(engine, kind="other")
    verdict = chat(gateway, "retried", [{"role": "user", "content": "Tell me about PostgreSQL."}])[1]
    assert (verdict["action"], verdict["reason"], len(engine.requests)) == ("hedge", "doubtful_claims", 1)
    assert gateway.metric("flinch_doubtful_spans_total", domain="retried", basis="memory") == 1


def test_each_basis_has_its_own_threshold_labels_and_figures(gateway, engine):
    def thresholds():
        shown = gateway.admin.get("/admin/domains/aimed").json()
        return [shown[name][0]["threshold"] for name in ("models", "context_models")]

    memory, context = thresholds()
    assert memory > 0.5 > context
    assert answer(gateway, engine, domain="aimed")[1]["threshold"] == memory
    play(engine, 0.4)
    _, verdict, id = chat(gateway, "aimed")
    assert (verdict["reason"], verdict["threshold"]) == ("confident", context)
    audit(gateway, [(id, "no")])
    assert thresholds() == [memory, pytest.approx(context + 0.019)]
    curve = gateway.admin.get("/admin/domains/aimed/curve").json()
    assert (curve["models"][0]["recent"]["scored"], curve["models"][0]["observed"]["audit"]) == (1, None)
    assert curve["context_models"][0]["observed"]["audit"]["wrong"] == 1
    labels = {"domain": "aimed", "basis": "context"}
    assert gateway.metric("flinch_basis_expected_confident_wrong_total", **labels) == pytest.approx(0.6)
    assert gateway.metric("flinch_basis_feedback_total", **labels, correct="false") == 1
    assert gateway.metric("flinch_basis_responses_total", **labels) == 1


def test_the_terminal_chat_underlines_spans():
    console = Console(force_terminal=True, color_system="standard", no_color=False)
    with console.capture() as shown:
        console.print(*underlined("Fine.\n\x1b🙂 In 1936.", [{"start": 12, "end": 16}]))
    assert shown.get() == "  |  🙂 In \x1b[4m1936\x1b[0m.\n"
