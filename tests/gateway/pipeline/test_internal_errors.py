"""A gateway with bugs put into it. They raise what a malformed reply would, but are not the engine's fault."""

import sys
from contextlib import contextmanager

import pytest

from flinch_core.gating.policy import Notices
from flinch_core.protocol.contract import CHAT_PATH
from testing.engines.scripted import MODEL, Script
from testing.rows import row
from testing.servers import running

BUGGY = """
from flinch_core.gating.gate import Gate
from flinch_gateway.api import model_names
from flinch_cli.main import main
from flinch_gateway.pipeline.token_scores import TokenScores

feed = Gate.feed
Gate.feed = lambda self, chunk, *rest: {}[str(chunk)] if "trigger" in str(chunk) else feed(self, chunk, *rest)
TokenScores.event = lambda *_: {}["trace"]
model_names.listed = lambda *_: {}["names"]
main()
"""
CONFIG = """
domains:
  open: {fail_open: true}
  again: {low_confidence: reprompt, reprompt: {strategy: indirect, attempts: 1}}
  checked: {check_influence: true}
"""
TRIGGER = Script([row()] * 2, ["I can't help with that. ", "trigger"])
REQUEST = {"model": MODEL, "messages": [{"role": "user", "content": "Hi"}]}


@pytest.fixture(scope="module")
def gateway(_scripted, tmp_path_factory):
    folder = tmp_path_factory.mktemp("buggy")
    (config := folder / "flinch.yaml").write_text(CONFIG)
    (program := folder / "flinch").write_text(f"#!{sys.executable}{BUGGY}")
    program.chmod(0o755)
    with running("serve", "--engine-url", _scripted.url, "--config", config, executable=program) as server:
        yield server


@contextmanager
def reported(gateway, bugs):
    def counts():
        failures = {"internal_error": 0, "engine_error": 0}
        for sample in gateway.samples():
            if sample.name == "flinch_failures_total" and sample.labels["cause"] in failures:
                failures[sample.labels["cause"]] += sample.value
        return *failures.values(), gateway.log.read_text().count("KeyError")

    ours, engines, logged = counts()
    yield
    assert counts() == (ours + bugs, engines, logged + bugs)
    assert "help with that" not in gateway.log.read_text()


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("domain", ["general", "open"])
def test_a_bug_in_judging_is_a_500_whatever_the_policy(gateway, engine, domain, stream):
    engine.play(TRIGGER)
    with reported(gateway, 1):
        response = gateway.http.post(CHAT_PATH, json=REQUEST | {"model": f"{MODEL}@{domain}", "stream": stream})
    assert (response.status_code, response.json()["error"]["code"]) == (500, "internal_error")
    assert "help" not in response.text


def test_a_bug_in_a_second_attempt_leaves_the_first_verdict(gateway, engine):
    engine.play(Script([row(onset=5)] * 6), reprompt=TRIGGER)
    with reported(gateway, 1):
        assert gateway.ask("Hi", model=MODEL, stream=False).text == Notices().refusal
    engine.play(Script([row(confidence=0.2)] * 6), reprompt=TRIGGER)
    with reported(gateway, 1):
        assert gateway.ask("Hi", model=f"{MODEL}@again", stream=False).outcome == ("hedge", "low_confidence")


def test_a_malformed_second_attempt_is_no_bug(gateway, engine):
    engine.play(Script([row(onset=5)] * 6), reprompt=Script(overrides={"signal": "rows"}))
    with reported(gateway, 0):
        assert gateway.ask("Hi", model=MODEL, stream=False).text == Notices().refusal


def test_a_bug_in_the_influence_check_does_not_pass_the_answer(gateway, engine):
    question = [{"role": "user", "content": "I heard that it is 900 km. How long is the Seine?"}]
    engine.play(answer=lambda body: [Script([row()], ["It is 900 km."]) if "900" in str(body) else TRIGGER])
    with reported(gateway, 1):
        assert gateway.http.post(CHAT_PATH, json={"model": f"{MODEL}@checked", "messages": question}).status_code == 500


def test_a_bug_in_the_playgrounds_trace_is_not_passed_over(gateway, engine):
    with reported(gateway, 1):
        assert gateway.admin.post("/admin/playground", json=REQUEST | {"stream": True}).status_code == 500


def test_a_bug_in_any_other_route_is_counted_too(gateway):
    before = gateway.metric("flinch_failures_total", cause="internal_error")
    assert gateway.http.get("/v1/models", headers={"connection": "close"}).status_code == 500
    assert gateway.metric("flinch_failures_total", cause="internal_error") == before + 1
