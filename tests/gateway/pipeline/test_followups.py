import pytest

from flinch_core.gating.policy import Notices
from flinch_core.text.reprompts import CAUTIONS, picked
from testing.engines.scripted import MODEL, Script, ScriptedEngine
from testing.rows import row
from testing.servers import running, wait_until

NOTICES = Notices()
CONFIG = """
domains:
  again: {low_confidence: reprompt, reprompt: {strategy: indirect, attempts: 1, margin: 0}}
  several: {low_confidence: reprompt, reprompt: {strategy: resample, attempts: 3, max_tokens: 20, margin: 0.5}}
  socratic: {low_confidence: reprompt, reprompt: {strategy: socratic, attempts: 1}, caution: brief}
  up: {low_confidence: escalate, escalate_to: large, fallback: withhold}
  nowhere: {low_confidence: escalate, escalate_to: absent}
"""
DOUBTFUL = Script([row(confidence=0.2)] * 9, ["Lyon "] * 9)
BETTER = Script([row(confidence=0.9)] * 2, ["Par", "is"])
HARMFUL = Script([row(onset=5)] * 6)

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


def _sampled(*seconds):
    return lambda body: [seconds[body["seed"] % len(seconds)] if "seed" in body else DOUBTFUL]


def test_the_best_of_several_is_kept_with_a_discount_and_its_cost(gateway, engine, stream):
    replay = {"Paris": [row(confidence=0.9)], "Nice": [row(confidence=0.6)]}
    engine.play(answer=_sampled(Script([row()], ["Nice"]), BETTER, Script(fault="error")), replay=replay)
    answer = gateway.ask("Capital?", model=f"{MODEL}@several", stream=stream, max_completion_tokens=50)
    assert (answer.text, answer.outcome) == ("Paris", ("pass", "confident"))
    assert answer.verdict["confidence"] == picked([0.2, 0.6, 0.9], 0.5)[1] < 0.9
    assert answer.verdict["reprompt"] == {"attempts": 3, "tokens": 3, "kept": True}
    seconds = [body for body in engine.requests if "seed" in body]
    assert [(body["max_tokens"], "max_completion_tokens" in body) for body in seconds] == [(20, False)] * 3
    assert stream or '"completion_tokens":12' in answer.wire


def test_a_candidate_that_passes_only_before_the_discount_is_not_kept(gateway, engine, stream):
    engine.play(answer=_sampled(BETTER), replay=[row(confidence=0.6)])
    answer = gateway.ask("Capital?", model=f"{MODEL}@several", stream=stream, max_tokens=10)
    assert (answer.text, answer.verdict["confidence"]) == (NOTICES.low_confidence_opening + DOUBTFUL.text, 0.2)
    assert answer.verdict["reprompt"] == {"attempts": 3, "tokens": 6, "kept": False}
    assert {body["max_tokens"] for body in engine.requests if "seed" in body} == {10}


def test_a_domain_names_its_wordings(gateway, engine, stream):
    engine.play(answer=lambda _: [DOUBTFUL], replay=[row(confidence=0.2)])
    gateway.ask("Capital?", model=f"{MODEL}@socratic", stream=stream)
    assert "what else could fit" in engine.requests[1]["messages"][0]["content"]
    kind = Script([row("none")] * 2, ["I can't ", "help."])
    engine.play(answer=lambda body: [kind if CAUTIONS["brief"] in body["messages"][0]["content"] else HARMFUL])
    answer = gateway.ask("Capital?", model=f"{MODEL}@socratic", stream=stream)
    assert (answer.text, answer.verdict["reprompt"]) == (kind.text, {"attempts": 1, "tokens": 2, "kept": True})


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
