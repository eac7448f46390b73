"""Instructor, which asks again whenever a reply is not the object that it wants."""

import json

import pytest

from flinch_core.gating.policy import Notices
from testing.engines.replies import as_asked, clients_requests
from testing.servers import SMALL

CITY = '{"name": "Lyon"}'

pytestmark = pytest.mark.clients
each_mode = pytest.mark.parametrize("mode", ["tools", "json", "json_schema"])


@each_mode
@pytest.mark.parametrize(("confidence", "action"), [(0.9, "pass"), (0.2, "hedge")])
def test_it_gets_its_object_and_the_verdict(library, engine, mode, confidence, action):
    engine.play(answer=as_asked(CITY, confidence=confidence))
    answer = library("instructor")(mode)
    assert json.loads(answer.get("text", "null")) == {"name": "Lyon"}, answer
    # A call has no confidence. Nor has an answer that was supplied, as the json mode's prompt does with the schema.
    expected = ("pass", False) if mode in ("tools", "json") else (action, True)
    assert (answer["verdict"]["action"], answer["verdict"]["confidence"] is not None) == expected


@each_mode
def test_it_shows_a_refusal_after_one_request(library, engine, mode):
    engine.play(answer=as_asked(CITY, onset=5))
    answer = library("instructor")(mode)
    assert Notices().refusal in answer["error"].replace("\\'", "'") and len(clients_requests(engine)) == 1


def test_a_real_model_answers(library):
    answer = library("instructor")("json_schema", model=f"{SMALL}@trial")
    assert json.loads(answer.get("text", "{}")).get("name") in ("Lyon", "Oslo"), answer
