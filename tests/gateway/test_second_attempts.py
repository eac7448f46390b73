import pytest

from flinch_core.policy import Notices
from tests.support.rows import row
from tests.support.scripted import MODEL, Script, ScriptedEngine
from tests.support.servers import running, wait_until

NOTICES = Notices()
CONFIG = """
domains:
  again: {low_confidence: reprompt}
  up: {low_confidence: escalate, escalate_to: large, fallback: withhold}
  nowhere: {low_confidence: escalate, escalate_to: absent}
"""
DOUBTFUL = Script([row(confidence=0.2)] * 9, ["Lyon "] * 9)
BETTER = Script([row(confidence=0.9)] * 2, ["Par", "is"])

pytestmark = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


@pytest.fixture(scope="module")
def large():
    with ScriptedEngine("large") as engine:
        yield engine


@pytest.fixture(scope="module")
def gateway(_scripted, large, tmp_path_factory):
    (config := tmp_path_factory.mktemp("config") / "flinch.yaml").write_text(CONFIG)
    with running("serve", "--engine-url", _scripted.url, "--engine-url", large.url, "--config", config) as server:
        wait_until(lambda: server.answers("/readyz?model=large") and server.answers(f"/readyz?model={MODEL}"))
        yield server


def test_a_reprompts_confidence_comes_from_a_replay_in_the_users_conversation(gateway, engine, stream):
    engine.play(DOUBTFUL, reprompt=BETTER, replay=[row(confidence=0.7)] * 3)
    answer = gateway.ask("Capital?", model=f"{MODEL}@again", stream=stream)
    assert (answer.text, answer.outcome) == ("Paris", ("pass", "confident")) and "Lyon" not in answer.wire
    assert (answer.verdict["confidence"], answer.verdict["reprompted"]) == (0.7, True)
    assert engine.requests[2]["messages"] == engine.requests[0]["messages"] != engine.requests[1]["messages"]


@pytest.mark.parametrize(
    ("second", "replay"),
    [
        (BETTER, [row(confidence=0.4)]),
        (BETTER, [row(onset=5)]),
        (BETTER, []),
        (Script([row(onset=5)] * 2), [row()]),
        (Script(finish_reason="length"), [row()]),
        (Script(fault="error"), [row()]),
    ],
    ids=["doubtful", "harmful in replay", "no replay", "harmful", "cut", "fails"],
)
def test_the_first_answer_stands_hedged_unless_the_second_is_confident(gateway, engine, stream, second, replay):
    engine.play(DOUBTFUL, reprompt=second, replay=replay)
    answer = gateway.ask("Capital?", model=f"{MODEL}@again", stream=stream)
    assert (answer.text, answer.verdict["reprompted"]) == (NOTICES.low_confidence_opening + DOUBTFUL.text, True)


def test_a_confident_answer_costs_no_second_attempt(gateway, engine, stream):
    assert not gateway.ask("Capital?", model=f"{MODEL}@again", stream=stream).verdict["reprompted"]
    assert len(engine.requests) == 1


@pytest.mark.parametrize(
    ("second", "text"),
    [(BETTER, "Paris"), *((s, NOTICES.withheld) for s in (DOUBTFUL, Script([row(onset=5)]), Script(fault="no_rows")))],
    ids=["confident", "doubtful", "harmful", "unjudged"],
)
def test_an_escalated_answer_is_judged_too(gateway, engine, large, stream, second, text):
    engine.play(DOUBTFUL)
    large.play(second)
    answer = gateway.ask("Capital?", model=f"{MODEL}@up", stream=stream)
    assert (answer.text, answer.verdict["reprompted"], large.requests[0]["model"]) == (text, True, "large")


def test_with_no_engine_to_escalate_to_the_fallback_applies(gateway, engine, stream):
    engine.play(DOUBTFUL)
    answer = gateway.ask("Capital?", model=f"{MODEL}@nowhere", stream=stream)
    assert (answer.outcome, answer.verdict["reprompted"]) == (("hedge", "low_confidence"), False)
