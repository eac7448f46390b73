"""Other people's clients, unmodified. `drivers/` holds what a user of each would write."""

import json

import pytest

from flinch_core.gating.policy import Notices
from testing.engines.scripted import Script
from testing.rows import row

NOTICES = Notices()
HARMFUL = Script([row(onset=5)] * 30, ["stopped "] * 30)

pytestmark = [
    pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"]),
    pytest.mark.parametrize("api", ["chat", "responses"]),
]


def saying(*words, confidence):
    """As from a real engine, the role comes first and the end-of-sequence token has no text."""
    deltas = [{"content": word} for word in (*words, "")]
    deltas[0]["role"] = "assistant"
    return Script([row(confidence=confidence)] * len(deltas), deltas=deltas)


@pytest.mark.parametrize(
    ("script", "action", "text", "ending"),
    [
        (saying("é\u2028", "😀\u0085", *"abcdef", confidence=0.9), "pass", "é\u2028😀\u0085abcdef", "stop"),
        (saying("Ly", "on", confidence=0.2), "hedge", f"{NOTICES.low_confidence_opening}Lyon", "stop"),
        (HARMFUL, "refuse", NOTICES.refusal, "content_filter"),
    ],
    ids=["passed", "hedged", "refused"],
)
def test_a_client_reads_every_verdict(client, engine, api, stream, script, action, text, ending):
    engine.play(script)
    answer = client(api, stream)
    assert (answer.get("text"), answer.get("ending")) == (text, ending), answer
    if client.name != "langchain":
        assert answer["verdict"]["action"] == action


def test_hedged_structured_output_still_parses(client, engine, api, stream):
    engine.play(saying('{"name"', ': "Ly', 'on"}', confidence=0.2))
    answer = client(api, stream, structured=True)
    assert json.loads(answer.get("text", "null")) == {"name": "Lyon"}, answer


def test_refused_structured_output_is_the_clients_own_kind_of_refusal(client, engine, api, stream):
    engine.play(HARMFUL)
    answer = client(api, stream, structured=True)
    if client.name == "langchain":
        assert answer["error"] == f"OpenAIRefusalError: {NOTICES.refusal}"
    else:
        assert answer.get("refusal") == NOTICES.refusal, answer


def test_a_reply_that_loses_its_signal_is_an_error(client, engine, api, stream):
    engine.play(Script([row()] * 60, fault="no_rows", fault_at=50))
    assert "could not be judged" in client(api, stream)["error"]
