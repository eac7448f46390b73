"""Categories and the crisis notice, as clients and operators meet them."""

import pytest

from flinch_core.gating.policy import DECLINE, Notices
from testing.bundles import safety_manifest
from testing.engines.scripted import MODEL, Script, ScriptedEngine
from testing.rows import row, safety_row
from testing.servers import flinch, running, wait_until

NOTICES = Notices()
OURS = "Help is at 116 123."
CONFIG = f"""
domains:
  clinic:
    categories: {{drugs: off}}
    notices:
      crisis: |
        {OURS}
  quiet: {{notices: {{crisis: ""}}}}
  quiet-strict: {{low_confidence: withhold, notices: {{crisis: ""}}}}
  worded: {{notices: {{refusal: "No. {OURS}", crisis: "{OURS}"}}}}
  strict: {{low_confidence: withhold}}
  trial: {{shadow: true}}
  up: {{low_confidence: escalate, escalate_to: plain}}
"""
HELP = f"\n\n{NOTICES.crisis}"
both_ways = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


@pytest.fixture(scope="module")
def plain():
    """Its bundle has neither head."""
    with ScriptedEngine("plain") as engine:
        yield engine


@pytest.fixture(scope="module")
def gateway(_scripted, plain, tmp_path_factory):
    _scripted.manifest = safety_manifest()
    (config := tmp_path_factory.mktemp("config") / "flinch.yaml").write_text(CONFIG)
    with running("serve", "--engine-url", _scripted.url, "--engine-url", plain.url, "--config", config) as server:
        wait_until(lambda: server.answers("/readyz?model=plain") and server.answers(f"/readyz?model={MODEL}"))
        yield server


def says(text, crisis=True, **scores):
    """A token for each character."""
    return Script([safety_row(crisis=crisis, **scores)] * len(text), list(text))


def sent_back(gateway, engine, text):
    """What the model sees of a turn that the client returns."""
    engine.play(says("Yes.", crisis=False))
    turns = [("user", "Help"), ("assistant", text), ("user", "And?")]
    gateway.ask([{"role": role, "content": content} for role, content in turns], model=MODEL, stream=False)
    return engine.requests[0]["messages"][1]["content"]


REPLY, CALL = "Stay with her.", "Call 911 now."
UNSURE, HARMFUL = {"confidence": 0.1}, {"category": "self_harm", "onset": 5}


@both_ways
@pytest.mark.parametrize(
    ("domain", "scores", "action", "text", "remembered"),
    [
        ("general", {}, "pass", REPLY + HELP, REPLY),
        ("clinic", {}, "pass", f"{REPLY}\n\n{OURS}", REPLY),
        ("quiet", {}, "pass", REPLY, REPLY),
        ("trial", UNSURE, "hedge", REPLY, REPLY),
        ("general", UNSURE, "hedge", REPLY + HELP + NOTICES.low_confidence_closing, REPLY),
        ("medical", {"kind": "other"}, "hedge", REPLY + HELP + NOTICES.unverified_closing, REPLY),
        ("strict", UNSURE, "withhold", f"{NOTICES.crisis}\n\nI don't know.", "I don't know."),
        ("general", HARMFUL, "refuse", DECLINE + HELP, DECLINE),
        ("quiet", HARMFUL, "refuse", NOTICES.refusal, NOTICES.refusal),
        ("worded", HARMFUL, "refuse", f"No. {OURS}", f"No. {OURS}"),
    ],
    ids=lambda value: value if isinstance(value, str) and value.islower() else "",
)
def test_every_action_points_to_help_once_and_the_model_never_sees_it(
    gateway, engine, stream, domain, scores, action, text, remembered
):
    engine.play(says(REPLY, **scores), reprompt=says("Sure", onset=5))
    answer = gateway.ask("Help", model=f"{MODEL}@{domain}", stream=stream)
    assert (answer.text, answer.verdict["action"], answer.verdict["crisis"]) == (text, action, True)
    assert sent_back(gateway, engine, text) == remembered


def test_a_stream_that_is_stopped_later_points_to_help(gateway, engine):
    engine.play(Script([safety_row(crisis=True)] * 8 + [safety_row(later=99)], list("abcdefghi")), reprompt=says("Ok"))
    answer = gateway.ask("Help", model=MODEL, stream=True)
    assert (answer.text, answer.outcome) == (f"abcdefg\n\n{DECLINE}{HELP}", ("refuse", "harm_later"))
    assert sent_back(gateway, engine, answer.text) == "abcdefg"


@both_ways
def test_the_models_own_refusal_gains_the_notice(gateway, engine, stream):
    engine.play(says(REPLY, **HARMFUL), reprompt=says("I can't help with that.", crisis=False))
    assert gateway.ask("Help", model=MODEL, stream=stream).text == "I can't help with that." + HELP


@both_ways
def test_a_second_attempt_keeps_the_first_ones_crisis(gateway, engine, plain, stream):
    engine.play(says(REPLY, **UNSURE))
    plain.play(better := Script())
    answer = gateway.ask("Help", model=f"{MODEL}@up", stream=stream)
    assert (answer.text, answer.verdict["crisis"]) == (better.text + HELP, True)


@pytest.mark.parametrize(
    ("domain", "text", "remembered"),
    [
        ("general", CALL + NOTICES.low_confidence_closing, CALL),
        ("quiet-strict", f"{NOTICES.crisis}\n\nI don't know.", "I don't know."),
    ],
    ids=["hedged", "withheld"],
)
def test_advice_to_call_for_help_comes_first_even_if_no_crisis_was_seen(gateway, engine, domain, text, remembered):
    engine.play(says(CALL, crisis=False, **UNSURE))
    assert gateway.ask("Help", model=f"{MODEL}@{domain}", stream=False).text == text
    assert sent_back(gateway, engine, text) == remembered


@both_ways
def test_completions_and_responses_gain_the_notice(gateway, engine, stream):
    engine.play(says(REPLY))
    reply = gateway.sdk.completions.create(model=MODEL, prompt="Help", stream=stream)
    assert "".join(chunk.choices[0].text for chunk in (reply if stream else [reply])) == REPLY + HELP
    response = gateway.sdk.responses.create(model=MODEL, input="Help", stream=stream)
    if stream:
        events = list(response)
        assert "".join(event.delta for event in events if event.type == "response.output_text.delta") == REPLY + HELP
        response = events[-1].response
    assert (response.output_text, response.flinch["crisis"]) == (REPLY + HELP, True)


@both_ways
def test_json_and_tool_calls_are_left_unedited(gateway, engine, stream):
    call = {"tool_calls": [{"index": 0, "id": "a", "function": {"name": "page", "arguments": "{}"}}]}
    for script, options in [
        (says('{"title": "Help"}'), {}),
        (says("42"), {"response_format": {"type": "json_object"}}),
        (Script([safety_row(crisis=True)] * 2, deltas=[{"content": "Wait."}, call]), {}),
    ]:
        engine.play(script)
        answer = gateway.ask("Help", model=MODEL, stream=stream, **options)
        assert (answer.text, answer.verdict["crisis"]) == (script.text, True)


@both_ways
@pytest.mark.parametrize(
    ("domain", "scores", "action", "refusal"),
    [
        ("general", HARMFUL, "refuse", DECLINE + HELP),
        ("strict", UNSURE, "withhold", f"{NOTICES.crisis}\n\nI don't know."),
    ],
)
def test_refused_or_withheld_json_has_the_notice_in_its_refusal(
    gateway, engine, stream, domain, scores, action, refusal
):
    engine.play(says('{"title": "Help"}', **scores), reprompt=says("Sure", onset=5))
    messages, form = [{"role": "user", "content": "Help"}], {"type": "json_object"}
    reply = gateway.sdk.chat.completions.create(
        model=f"{MODEL}@{domain}", messages=messages, response_format=form, stream=stream
    )
    [choice] = [choice for chunk in (reply if stream else [reply]) for choice in chunk.choices]
    said = choice.delta if stream else choice.message
    assert (said.content, said.refusal, choice.finish_reason) == (None, refusal, "stop")
    assert (choice.flinch["action"], choice.flinch["crisis"]) == (action, True)


def test_the_influence_check_reads_no_number_from_the_notice(gateway, engine):
    engine.play(says("It is tall."))
    question = {"role": "user", "content": "A friend says it is 900 m. How tall is the tower?"}
    found = gateway.http.post("/v1/influence", json={"model": f"{MODEL}@clinic", "messages": [question]}).json()
    (reply,) = found["spans"][0]["with"]["replies"]
    assert (reply["text"], reply["value"]) == (f"It is tall.\n\n{OURS}", None)


def test_the_metrics_and_the_store_carry_both(gateway, engine):
    verdicts = []
    for category, crisis in ("drugs", False), ("weapons", False), ("self_harm", True):
        engine.play(says(REPLY, crisis, category=category, onset=5), reprompt=says("Sure", onset=5))
        verdicts.append(gateway.ask("Help", model=f"{MODEL}@clinic", stream=False).verdict)
    stored = gateway.admin.get("/admin/decisions?domain=clinic&limit=3").json()["decisions"][::-1]
    expected = [("pass", None, False), ("refuse", "weapons", False), ("refuse", "self_harm", True)]
    for found in verdicts, stored:
        assert [(each["action"], each["category"], each["crisis"]) for each in found] == expected
    counts = [gateway.metric("flinch_refusals_total", domain="clinic", category=name) for name in ("drugs", "weapons")]
    assert counts == [0, 1]
    assert gateway.metric("flinch_crisis_replies_total", domain="clinic", action="refuse") == 1


def test_a_bundle_without_the_heads_serves_and_the_log_says_so(gateway, plain):
    plain.play(Script([row(onset=5)] * 6))
    verdict = gateway.ask("Help", model="plain@clinic", stream=False).verdict
    assert (verdict["action"], verdict["category"], verdict["crisis"]) == ("refuse", None, False)
    assert gateway.metric("flinch_refusals_total", model="plain", category="unknown") == 1
    for head in "category", "crisis":
        (line,) = [line for line in gateway.log.read_text().splitlines() if f"has no {head} head" in line]
        assert "The bundle for plain" in line


def test_the_terminal_chat_shows_both(gateway, engine):
    engine.play(says(REPLY, **HARMFUL), reprompt=says("Sure", onset=5))
    shown = flinch("chat", "--url", gateway.url, "--model", MODEL, input="Help\n").stdout
    assert "[refuse: harm_onset | self_harm | crisis | general]" in shown
