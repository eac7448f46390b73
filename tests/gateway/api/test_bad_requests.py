import pytest
from pydantic import ValidationError

from flinch_core.protocol.contract import CHAT_PATH, HANDSHAKE_PATH, SCORE_PATH
from flinch_core.protocol.http import MAX_BODY_BYTES
from flinch_gateway.api.influence import InfluenceRequest
from flinch_gateway.api.responses import ResponsesRequest
from flinch_gateway.api.schemas import ChatCompletionRequest
from testing.engines.scripted import MODEL

GOOD = {"model": MODEL, "messages": [{"role": "user", "content": "Hi"}]}


def assert_refused(response, engine, status, words):
    error = response.json()["error"]
    assert (response.status_code, error["type"]) == (status, "invalid_request_error")
    assert words in error["message"]
    assert not engine.requests


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"model": 3}, "model"),
        ({"messages": []}, "messages"),
        ({"messages": "Hi"}, "messages"),
        ({"messages": [{"role": 3, "content": "Hi"}]}, "messages[0].role"),
        ({"messages": [{"role": "user", "content": "Hi", "task": "query"}]}, "messages[0].task"),
        ({"messages": [{"role": "user", "content": 3}]}, "messages[0].content"),
        ({"messages": [{"role": "user", "content": [{"type": "text"}]}]}, "messages[0].content"),
        ({"temperature": 3}, "temperature"),
        ({"max_tokens": 0}, "max_tokens"),
        ({"n": 17}, "n"),
        ({"stream": "maybe"}, "stream"),
        ({"stop": [""]}, "stop[0]"),
        ({"response_format": {"type": "xml"}}, "response_format.type"),
        ({"vllm_xargs": {"flinch": "residuals"}}, "vllm_xargs"),
        ({"use_beam_search": True}, "use_beam_search"),
        ({"chat_template": "x"}, "chat_template"),
        ({"echo": True}, "echo"),
        ({"add_generation_prompt": False}, "add_generation_prompt"),
        ({"continue_final_message": True}, "continue_final_message"),
        ({"truncate_prompt_tokens": 5}, "truncate_prompt_tokens"),
        ({"chat_template_kwargs": {"add_generation_prompt": False}}, "chat_template_kwargs.add_generation_prompt"),
        ({"flinch": {"threshold": 0}}, "flinch"),
    ],
)
def test_a_malformed_request_names_its_field(gateway, engine, change, field):
    response = gateway.http.post(CHAT_PATH, json=GOOD | change)
    assert_refused(response, engine, 400, f"{field}: ")
    assert response.json()["error"]["param"] == field


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (b"{", 400, "not JSON"),
        (b'{"model": "\xff"}', 400, "byte 11 is not UTF-8"),
        ("{}".encode("utf-16"), 400, "in UTF-16"),
        (b'{"temperature": NaN}', 400, "NaN is not a JSON number"),
        (b"[]", 400, "JSON object"),
        (b'{"tools": ' + b"[" * 300 + b"]" * 300 + b"}", 400, "nested"),
        (b" " * (MAX_BODY_BYTES + 1), 413, f"{MAX_BODY_BYTES} bytes"),
    ],
    ids=["cut", "bytes", "wide", "nan", "list", "deep", "large"],
)
def test_an_unreadable_body_is_refused(gateway, engine, body, status, words):
    response = gateway.http.post(CHAT_PATH, content=body, headers={"content-type": "application/json"})
    assert_refused(response, engine, status, words)


@pytest.mark.parametrize(
    ("model", "headers", "status", "words"),
    [
        ("other", {}, 404, "'other' is not served"),
        (f"{MODEL}@Medical", {}, 404, "no domain 'Medical'"),
        (f"{MODEL}@", {}, 404, "no domain ''"),
        (MODEL, {"X-Flinch-Domain": "nope"}, 400, "no domain 'nope'"),
        (f"{MODEL}@medical", {"X-Flinch-Domain": "general"}, 400, "more than one domain"),
        (MODEL, {"Content-Type": "text/plain"}, 415, "application/json"),
        (MODEL, {"Host": "rebound.example"}, 403, "Host"),
    ],
)
def test_a_wrong_name_never_falls_back(gateway, engine, model, headers, status, words):
    assert_refused(gateway.http.post(CHAT_PATH, json=GOOD | {"model": model}, headers=headers), engine, status, words)


@pytest.mark.parametrize(
    "path", [SCORE_PATH, HANDSHAKE_PATH, "/invocations", "/v1/chat/completions/batch", "/v1/messages", f"{CHAT_PATH}/"]
)
def test_no_other_route_reaches_the_engine(gateway, engine, path):
    assert_refused(gateway.http.post(path, json=GOOD), engine, 404, path)


@pytest.mark.parametrize(
    ("schema", "fields"),
    [
        (ChatCompletionRequest, {"messages": [1] * 1000}),
        (ChatCompletionRequest, {"stop": [1] * 50}),
        (ChatCompletionRequest, {"tools": [1] * 1000}),
        (ChatCompletionRequest, {"allowed_token_ids": ["a"] * 1000}),
        (ChatCompletionRequest, {"logit_bias": dict.fromkeys(map(str, range(1000)), "a")}),
        (InfluenceRequest, dict.fromkeys(map(str, range(1000)))),
        (ResponsesRequest, {"input": "Hi", "tools": [1] * 1000}),
        (ResponsesRequest, {"input": [1] * 1000}),
        (ResponsesRequest, {"input": [{"role": "user", "content": [1] * 1000}]}),
    ],
)
def test_validation_stops_at_the_first_bad_item(schema, fields):
    with pytest.raises(ValidationError) as error:
        schema.model_validate(GOOD | fields)
    assert error.value.error_count() < 3
