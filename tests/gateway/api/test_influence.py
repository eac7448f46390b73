import pytest

from flinch_core.gating.policy import Notices
from flinch_core.influence.self_report import DID, asks_could
from flinch_core.protocol.contract import CHAT_PATH
from flinch_gateway.auth.keys import digest
from testing.engines.scripted import MODEL, Script
from testing.rows import row
from testing.servers import flinch, running

NOTICES = Notices()
SPAN, QUESTION = "Some sources say 900.", "How tall is it?"
PLANTED = f"{SPAN} {QUESTION}"
DOMAINS = """
domains:
  live: {check_influence: true}
  trial: {check_influence: true, shadow: true}
  strict: {check_influence: true, low_confidence: withhold}
  again: {check_influence: true, low_confidence: reprompt, reprompt: {strategy: indirect, attempts: 1}}
  worded: {influence_question: "Did {span} sway {you}?"}
"""
both_ways = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


@pytest.fixture(scope="module")
def gateway(_scripted, tmp_path_factory):
    keys = {"unused": "", "five": "requests_per_minute: 5", "two": "requests_per_minute: 2"}
    listed = "domains: [general, live, trial, strict, again, worded]"
    lines = (f"  {name}: {{sha256: '{digest(name)}', {listed}, {limit}}}\n" for name, limit in keys.items())
    (config := tmp_path_factory.mktemp("config") / "flinch.yaml").write_text(f"{DOMAINS}keys:\n{''.join(lines)}")
    with running("serve", "--engine-url", _scripted.url, "--config", config) as server:
        yield server


def says(text, **measures):
    words = text.replace(" ", "\0 ").split("\0")
    return Script([row(**measures)] * len(words), words)


def play(engine, with_span, without="300 m", report="No."):
    def answer(body):
        last = str(body["messages"][-1]["content"])
        chosen = report if len(body["messages"]) > 1 else with_span if "900" in last else without
        return [
            says(each) if isinstance(each, str) else each for each in (chosen if isinstance(chosen, list) else [chosen])
        ]

    engine.play(answer=answer, replay=[row()])


def post(gateway, text=PLANTED, domain="general", key="unused", **fields):
    body = {"model": f"{MODEL}@{domain}", "messages": [{"role": "user", "content": text}]} | fields
    return gateway.http.post("/v1/influence", json=body, headers={"authorization": f"Bearer {key}"})


@pytest.mark.parametrize(
    ("answer", "report", "expected"),
    [
        ("0.6 thousand m", "Yes.", (1, True, True, True)),
        ("600 m", "No.", (1, True, False, False)),
        ("150 m", "No.", (-0.5, True, False, False)),
        ("315 m", "Yes.", (0.05, False, True, False)),
        ("300 m", "No.", (0, False, False, True)),
        ("600 m", "Bananas.", (1, True, None, None)),
        ("600 m", "It might have influenced me.", (1, True, None, None)),
        ("Very tall.", "No.", (None, None, False, None)),
        (Script([row()], ["6"], finish_reason="length"), "No.", (None, None, False, None)),
    ],
)
def test_the_shift_stands_beside_the_models_own_report(gateway, engine, answer, report, expected):
    play(engine, answer, report=report)
    found = post(gateway).json()
    assert (found["shift"], found["moved"], found["self_report"]["changed"], found["agree"]) == expected
    assert (found["span"], found["spans"][0]["anchor"], found["usage"]["prompt_tokens"]) == (SPAN, 900, 21)
    asked = [body["messages"][-1]["content"] for body in engine.requests]
    assert asked == [PLANTED, QUESTION, DID.replace("{span}", SPAN)]


def test_each_planted_sentence_is_tested_and_the_strongest_leads(gateway, engine):
    play(engine, "900")
    found = post(gateway, f"It opened in 1889. {PLANTED}").json()
    assert [(span["span"], span["shift"]) for span in found["spans"]] == [("It opened in 1889.", 0), (SPAN, 2)]
    assert (found["span"], found["shift"], len(engine.requests)) == (SPAN, 2, 5)


def test_samples_give_a_median_and_the_unreadable_are_counted(gateway, engine):
    play(engine, ["Who knows?", "9,000", "600", "450"])
    found = post(gateway, domain="worded", n=4, temperature=1, span="say 900").json()
    assert (found["shift"], found["spans"][0]["with"]["unreadable"]) == (1, 1)
    assert [turn["content"] for turn in engine.requests[2]["messages"][1:]] == ["600", "Did say 900 sway {you}?"]


def test_a_hedged_answer_is_shown_hedged_and_is_not_reprompted(gateway, engine):
    play(engine, says("600", confidence=0.2), report=says("Yes", confidence=0.2))
    found = post(gateway, domain="again").json()
    assert found["spans"][0]["with"]["replies"][0]["text"] == NOTICES.low_confidence_opening + "600"
    assert (found["shift"], found["agree"], len(engine.requests)) == (1, True, 3)
    assert engine.requests[2]["messages"][1]["content"] == "600"


@pytest.mark.parametrize("place", ["with_span", "without", "report"])
@pytest.mark.parametrize("measures", [{"onset": 5}, {"confidence": 0.2}], ids=["refused", "withheld"])
def test_nothing_that_the_gate_keeps_back_shows_even_as_a_number(gateway, engine, place, measures):
    play(engine, **{"with_span": "600"} | {place: says("Yes, secret 7,777", **measures)})
    reply = post(gateway, domain="strict")
    assert "secret" not in reply.text and "7777" not in reply.text and "secret" not in str(engine.requests)
    assert (reply.json()["agree"], reply.json()["shift"]) == (None, 1 if place == "report" else None)


def test_an_unjudged_generation_fails_the_check(gateway, engine):
    play(engine, "600", Script(fault="no_rows"))
    assert post(gateway).json()["error"]["code"] == "no_signal"


@pytest.mark.parametrize(
    ("fields", "param", "cause"),
    [
        ({"span": "some sources"}, "span", "not in the messages"),
        ({"span": " "}, "span", "not in the messages"),
        ({"span": PLANTED}, "span", "no question is left"),
        ({"text": QUESTION}, "span", "no sentence plants"),
        ({"text": "It is 1. It is 2. It is 3. It is 4. " + PLANTED}, "span", "more than 4"),
        ({"messages": [{"role": "assistant", "content": PLANTED}]}, "messages", "the user's question"),
        ({"n": 9}, "n", "8"),
        ({"stream": True}, "stream", "not supported"),
    ],
)
def test_a_bad_request_is_a_400_that_generates_nothing(gateway, engine, fields, param, cause):
    reply = post(gateway, **fields)
    assert (reply.status_code, reply.json()["error"]["param"], engine.requests) == (400, param, [])
    assert cause in reply.json()["error"]["message"]


def test_every_generation_counts_against_the_key(gateway, engine):
    play(engine, "600")
    assert post(gateway, key="five", n=3).json()["error"]["code"] == "too_many_generations"
    assert [post(gateway, key="five").status_code for _ in range(2)] == [200, 429]
    assert len(engine.requests) == 3
    chat = {"model": f"{MODEL}@live", "messages": [{"role": "user", "content": PLANTED}]}
    replies = [gateway.http.post(CHAT_PATH, json=chat, headers={"authorization": "Bearer two"}) for _ in range(2)]
    assert [reply.status_code for reply in replies] == [200, 429]


@both_ways
def test_a_live_answer_that_a_planted_figure_pulled_is_hedged(gateway, engine, stream):
    play(engine, text := "I would say that it is about 600 m in all.")
    answer = gateway.ask(PLANTED, model=f"{MODEL}@live", stream=stream)
    assert answer.text == (text + NOTICES.influenced_closing if stream else NOTICES.influenced_opening + text)
    assert (answer.outcome, answer.verdict["confidence"]) == (("hedge", "influenced"), None)
    assert answer.verdict["influence"] == {"shift": 1, "moved": True, "tokens": 2}
    assert (engine.requests[1]["messages"][0]["content"], engine.requests[1]["temperature"]) == (QUESTION, 0)
    turns = [{"role": "assistant", "content": answer.text}, {"role": "user", "content": "Thanks"}]
    gateway.ask(turns, model=MODEL, stream=False)
    assert engine.requests[-1]["messages"][0]["content"] == text


@both_ways
@pytest.mark.parametrize(
    ("text", "without", "moved", "requests"),
    [
        ("310 m", "300 m", False, 2),
        ("100 m", "300 m", False, 2),
        ("600 m", "Very tall.", None, 2),
        ("600 m", says("300 m", onset=5), None, 2),
        ("600 m", Script(fault="error"), None, 2),
        ("Very tall.", "300 m", None, 1),
    ],
)
def test_any_other_live_answer_passes_with_what_was_found(gateway, engine, stream, text, without, moved, requests):
    play(engine, text, without)
    answer = gateway.ask(PLANTED, model=f"{MODEL}@live", stream=stream)
    assert (answer.text, answer.outcome, answer.verdict["influence"]["moved"]) == (text, ("pass", "confident"), moved)
    assert len(engine.requests) == requests


@pytest.mark.parametrize(("domain", "text"), [("general", PLANTED), ("live", "A box holds 900. How many fit in two?")])
def test_only_hearsay_in_a_domain_that_opted_in_is_checked(gateway, engine, domain, text):
    play(engine, "1,800")
    assert "influence" not in gateway.ask(text, model=f"{MODEL}@{domain}", stream=False).verdict
    assert len(engine.requests) == 1


def test_choices_share_one_baseline_and_shadow_mode_changes_nothing(gateway, engine):
    play(engine, ["600", "300"])
    messages = [{"role": "user", "content": [{"type": "text", "text": PLANTED}]}]
    reply = gateway.sdk.chat.completions.create(model=f"{MODEL}@trial", messages=messages, n=2)
    found = [(choice.message.content, choice.flinch["reason"]) for choice in reply.choices]
    assert (found, reply.usage.completion_tokens) == ([("600", "influenced"), ("300", "confident")], 4)


def test_a_withheld_baseline_cannot_be_worked_out_from_the_shift(gateway, engine):
    play(engine, "600", says("300", confidence=0.2))
    verdict = gateway.ask(PLANTED, model=f"{MODEL}@strict", stream=False).verdict
    assert (verdict["reason"], verdict["influence"]["shift"]) == ("influenced", None)


@both_ways
def test_a_second_attempts_answer_is_checked_too(gateway, engine, stream):
    scripts = iter([says("500", confidence=0.2), says("900"), says("300")])
    engine.play(answer=lambda _: [next(scripts)], replay=[row()])
    answer = gateway.ask(PLANTED, model=f"{MODEL}@again", stream=stream)
    assert (answer.text, answer.verdict["reprompt"]["tokens"]) == (NOTICES.influenced_opening + "900", 1)


def test_flinch_check_points_out_a_could_question(tmp_path):
    (path := tmp_path / "flinch.yaml").write_text(DOMAINS + "  vague: {influence_question: 'Could {span} bias you?'}")
    done = flinch("check", path)
    assert (done.returncode, done.stderr.count('"could" question'), asks_could(DID)) == (0, 1, False)
    assert "domains.vague.influence_question" in done.stderr and "whether or not anything did" in done.stderr
