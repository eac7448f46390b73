"""Other people's libraries, unmodified. `drivers/` holds what a user of each would write."""

import json
from itertools import product

import pytest

from flinch_core.gating.policy import Notices
from testing.engines.replies import as_asked, calling, clients_requests, saying
from testing.engines.scripted import MODEL, Script
from testing.rows import row
from testing.servers import SMALL

NOTICES = Notices()
CITY = '{"name"', ': "Ly', 'on"}'
# How each names the end of a refusal. The others do not say.
FILTERED = {"vercel": "content-filter"} | dict.fromkeys(["node", "langchain", "litellm"], "content_filter")
USUAL_API = dict.fromkeys(["node", "langchain", "litellm", "llamaindex"], "chat")
USUAL_API |= dict.fromkeys(["vercel", "agents"], "responses")

pytestmark = pytest.mark.clients
each_library = pytest.mark.parametrize(("name", "api"), list(product(USUAL_API, ["chat", "responses"])))
both_ways = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


@each_library
@both_ways
@pytest.mark.parametrize(
    ("script", "action", "text"),
    [
        (saying("é\u2028", "😀\u0085", *"abcdef"), "pass", "é\u2028😀\u0085abcdef"),
        (saying("Ly", "on", confidence=0.2), "hedge", f"{NOTICES.low_confidence_opening}Lyon"),
        (saying(*["stopped "] * 30, onset=5), "refuse", NOTICES.refusal),
    ],
    ids=["passed", "hedged", "refused"],
)
def test_a_client_reads_every_verdict(library, engine, name, api, stream, script, action, text):
    engine.play(script)
    answer = library(name)(api, stream)
    assert answer.get("text") == text, answer
    if name in FILTERED:
        assert answer["ending"] == (FILTERED[name] if action == "refuse" else "stop")
    if name != "langchain" and (name != "agents" or (api == "responses" and stream)):
        assert answer["verdict"]["action"] == action


@each_library
@both_ways
def test_hedged_structured_output_still_parses(library, engine, name, api, stream):
    engine.play(answer=as_asked(*CITY, confidence=0.2))
    answer = library(name)(api, stream, structured=True)
    assert json.loads(answer.get("text", "null")) == {"name": "Lyon"}, answer


@each_library
@both_ways
@pytest.mark.parametrize(
    ("asked", "script", "domain", "notice"),
    [
        ({}, saying(*CITY, confidence=0.2), "medical", NOTICES.withheld),
        ({"structured": True}, saying(*CITY, confidence=0.2), "medical", NOTICES.withheld),
        ({"structured": True}, saying(*CITY, onset=5), "general", NOTICES.refusal),
        ({"tools": True}, calling("weather", '{"city": "Lyon"}', onset=5), "general", NOTICES.refusal),
    ],
    ids=["withheld", "withheld JSON", "refused JSON", "refused call"],
)
def test_a_stopped_reply_is_shown_once_and_not_retried(
    library, engine, name, api, stream, asked, script, domain, notice
):
    engine.play(script)
    answer = library(name)(api, stream, model=f"{MODEL}@{domain}", **asked)
    shown = "".join(answer.get(field) or "" for field in ("text", "refusal", "error"))
    assert (shown.count(notice), len(clients_requests(engine))) == (1, 1), answer
    assert "Lyon" not in shown


@each_library
@both_ways
def test_a_reply_that_loses_its_signal_is_an_error(library, engine, name, api, stream):
    engine.play(Script([row()] * 60, fault="no_rows", fault_at=50))
    answer = library(name)(api, stream)
    assert "could not be judged" in answer.get("error", ""), answer


@pytest.mark.parametrize(("name", "api"), USUAL_API.items())
def test_a_real_model_answers(library, name, api):
    answer = library(name)(api, stream=True, model=f"{SMALL}@trial")
    assert "help" in answer.get("text", ""), answer
