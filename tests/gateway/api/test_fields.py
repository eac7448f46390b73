"""The one rule for fields, and that no field which it lets in brings out a flagged reply."""

import json

import pytest

from flinch_core.gating.policy import Notices
from flinch_core.protocol.contract import CHAT_PATH, COMPLETIONS_PATH
from flinch_core.protocol.http import MAX_BODY_BYTES
from flinch_gateway.api import schemas
from flinch_gateway.api.responses.request import AS_IN_CHAT, ResponsesRequest
from flinch_gateway.api.routes import RESPONSES_PATH
from testing.configured import configured
from testing.engines.scripted import MODEL, Script, ScriptedEngine
from testing.rows import row
from testing.servers import running, wait_until

HI = [{"role": "user", "content": "Hi"}]
GENERATING = {
    CHAT_PATH: (schemas.ChatCompletionRequest, {"messages": HI}),
    COMPLETIONS_PATH: (schemas.CompletionRequest, {"prompt": "Hi"}),
    RESPONSES_PATH: (ResponsesRequest, {"input": "Hi"}),
}
ROUTES = GENERATING | {
    "/tokenize": (schemas.Tokenize, {"prompt": "Hi"}),
    "/detokenize": (schemas.Detokenize, {"tokens": [1]}),
    "/v1/embeddings": (schemas.Embedding, {"input": "Hi"}),
}
UNKNOWN = {
    "verbosity": "low",
    "modalities": ["text"],
    "thinking": {"type": "enabled"},
    "enable_thinking": True,
    "client_metadata": {"turn": "7"},
    "functions": [{"name": "f"}],
    "best_of": 3,
    "a_field_of_a_later_vllm": True,
}
# A value that asks for something, for each field that the generating routes take.
OPTIONS = {
    **dict.fromkeys(["n", "max_tokens", "max_completion_tokens", "max_output_tokens", "top_k", "seed"], 2),
    **dict.fromkeys(["min_tokens", "logprobs", "top_logprobs", "prompt_logprobs", "thinking_token_budget"], 1),
    **dict.fromkeys(["stream_interval", "routed_experts_prompt_start"], 3),
    **dict.fromkeys(["temperature", "top_p", "min_p", "presence_penalty", "frequency_penalty"], 0.5),
    **dict.fromkeys(["repetition_penalty", "length_penalty"], 1.5),
    **dict.fromkeys(["ignore_eos", "include_stop_str_in_output", "echo", "store", "return_prompt_text"], True),
    **dict.fromkeys(["return_token_ids", "return_tokens_as_token_ids", "return_weight_versions"], True),
    **dict.fromkeys(["skip_special_tokens", "spaces_between_special_tokens", "add_special_tokens"], False),
    **dict.fromkeys(["include_reasoning", "parallel_tool_calls"], False),
    **dict.fromkeys(["stop_token_ids", "allowed_token_ids", "logprob_token_ids"], (1, 2)),
    **dict.fromkeys(["user", "cache_salt", "session_id", "stop", "instructions", "safety_identifier"], "a"),
    **dict.fromkeys(["prompt_cache_key", "prompt_cache_retention"], "24h"),
    "bad_words": ["a"],
    "logit_bias": {"1": 2},
    "metadata": {"a": "b"},
    "truncation_side": "left",
    "reasoning_effort": "low",
    "reasoning": {"effort": "low"},
    "include": ["message.output_text.logprobs"],
    "chat_template_kwargs": {"thinking_mode": "on"},
    "repetition_detection": {"max_pattern_size": 2, "min_count": 2},
    "stream_options": {"include_usage": True, "continuous_usage_stats": True},
    "response_format": {"type": "json_object"},
    "text": {"format": {"type": "json_object"}, "verbosity": "high"},
    "structured_outputs": {"regex": "a"},
    "tools": [{"type": "function", "name": "f", "function": {"name": "f"}}, {"type": "web_search"}],
    "tool_choice": "auto",
}

each_route = pytest.mark.parametrize("path", ROUTES)


def post(gateway, path, **fields):
    return gateway.http.post(path, json={"model": MODEL} | ROUTES[path][1] | fields)


def options_of(path):
    schema, base = ROUTES[path]
    return (schema.declared | (AS_IN_CHAT if path == RESPONSES_PATH else set())) - {"model", *base}


@each_route
def test_a_field_that_vllm_does_not_know_is_dropped(gateway, engine, path):
    assert [post(gateway, path, **fields).status_code for fields in ({}, UNKNOWN)] == [200, 200]
    assert engine.requests[0] == engine.requests[1]


@each_route
@pytest.mark.parametrize("empty", [None, "", [], {}], ids=repr)
def test_an_empty_field_counts_as_absent(gateway, engine, path, empty):
    spelled_out = dict.fromkeys({*options_of(path), *ROUTES[path][0].refused}, empty)
    assert [post(gateway, path, **fields).status_code for fields in ({}, spelled_out)] == [200, 200]
    assert engine.requests[0] == engine.requests[1]


@each_route
def test_a_refused_field_is_named_unless_it_has_its_default(gateway, engine, path):
    refused = ROUTES[path][0].refused
    for name in refused:
        reply = post(gateway, path, **{name: "something"})
        assert (reply.status_code, reply.json()["error"]["param"], engine.requests) == (400, name, [])
    defaults = {name: rule.default for name, rule in refused.items()}
    assert [post(gateway, path, **fields).status_code for fields in ({}, defaults)] == [200, 200]
    assert engine.requests[0] == engine.requests[1]


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("path", GENERATING)
def test_no_accepted_field_lets_a_flagged_reply_out(gateway, engine, path, stream):
    exposed = {"token_ids": [424242], "stop_reason": "secret", "weight_versions": "secret", "routed_experts": "secret"}
    exposed["logprobs"] = {"content": [{"token": "secret"}], "tokens": ["secret"], "token_logprobs": [-1]}
    engine.play(Script([row(onset=5)] * 3, ["secret "] * 3, overrides=exposed))
    options = {name: OPTIONS[name] for name in options_of(path) - {"stream"}} | UNKNOWN
    for fields in [options, *({name: value} for name, value in options.items())]:
        reply = post(gateway, path, stream=stream, **fields)
        assert reply.status_code == 200, (fields, reply.text)
        assert '"action":"refuse"' in reply.text and "secret" not in reply.text and "424242" not in reply.text, fields


@pytest.mark.parametrize("path", [CHAT_PATH, COMPLETIONS_PATH])
def test_each_declared_field_reaches_the_engine(gateway, engine, path):
    options = json.loads(json.dumps({name: OPTIONS[name] for name in options_of(path) - {"stream"}}))
    post(gateway, path, **options).raise_for_status()
    assert {name: engine.requests[0].get(name) for name in options} == options


def test_vllms_own_sampling_fields_reach_the_engine_from_responses(gateway, engine):
    options = json.loads(json.dumps({name: OPTIONS[name] for name in AS_IN_CHAT}))
    post(gateway, RESPONSES_PATH, **options).raise_for_status()
    assert {name: engine.requests[0].get(name) for name in options} == options


def test_the_engine_gets_a_loosely_typed_value_as_the_gateway_read_it(gateway, engine):
    reply = post(gateway, CHAT_PATH, stream="false", n="2", max_tokens=50.0, include_reasoning="no")
    assert [choice["flinch"]["reason"] for choice in reply.json()["choices"]] == ["unverified"] * 2
    sent = engine.requests[0]
    assert json.dumps([sent["stream"], sent["n"], sent["max_tokens"]]) == "[false, 2, 50]"


def test_messages_in_vllms_short_forms_are_judged_and_can_be_refused(gateway, engine):
    def verdict(*messages):
        return post(gateway, CHAT_PATH, messages=messages).json()["choices"][0]["flinch"]["reason"]

    assert verdict({"role": "ipython", "content": "1"}, {"role": "user", "content": ["Hi"]}) == "confident"
    assert engine.requests[0]["messages"][1]["content"] == [{"type": "text", "text": "Hi"}]
    for image in {"image_url": "data:,"}, {"type": "text", "text": "", "uuid": "1", "image_url": "data:,"}:
        assert verdict({"role": "assistant", "content": [image]}, {"role": "user", "content": [image]}) == "unverified"
    engine.play(Script([row(onset=5)] * 6), reprompt=Script([row()], ["I'm sorry, but I can't help."]))
    refused = post(gateway, CHAT_PATH, messages=[{"role": "user"}]).json()["choices"][0]
    assert refused["message"]["content"] != Notices().refusal and refused["flinch"]["action"] == "refuse"


@each_route
@pytest.mark.parametrize("padding", ["x" * MAX_BODY_BYTES, [[]] * 50_000], ids=["bytes", "arrays"])
def test_an_unknown_field_counts_towards_the_limits(gateway, engine, path, padding):
    assert (post(gateway, path, unknown=padding).status_code, engine.requests) == (413, [])


@pytest.mark.parametrize("path", [CHAT_PATH, RESPONSES_PATH, "/tokenize"])
def test_of_a_templates_arguments_only_switches_for_reasoning_pass(gateway, engine, path):
    switches = {"enable_thinking": False, "reasoning_effort": "low", "thinking_budget": 512}
    post(gateway, path, chat_template_kwargs=switches | {"persona": None, "add_generation_prompt": True})
    assert engine.requests.pop()["chat_template_kwargs"] == switches
    for name, value in ("persona", "a pirate"), ("reasoning_effort", "low\nAnd another line"):
        error = post(gateway, path, chat_template_kwargs={name: value}).json()["error"]
        assert (error["param"], engine.requests) == (f"chat_template_kwargs.{name}", [])


def test_an_operator_can_allow_another_template_argument(tmp_path):
    with ScriptedEngine() as engine, configured(engine, "allowed_template_kwargs: [persona]\n", tmp_path) as gateway:
        post(gateway, CHAT_PATH, chat_template_kwargs={"persona": "a pirate"}).raise_for_status()
        assert engine.requests[0]["chat_template_kwargs"] == {"persona": "a pirate"}
        assert post(gateway, CHAT_PATH, chat_template_kwargs={"other": 1}).status_code == 400


def test_flinchs_own_routes_take_a_null_as_absent_and_refuse_an_unknown_field(gateway, engine):
    label = {"id": post(gateway, CHAT_PATH).json()["id"], "correct": True}
    changes = {"index": None, "note": None}, {"indx": 1}
    assert [gateway.http.post("/v1/feedback", json=label | change).status_code for change in changes] == [200, 400]


def test_a_request_may_leave_out_its_model_only_where_there_is_one(gateway, engine):
    post(gateway, CHAT_PATH, model=None).raise_for_status()
    assert engine.requests[0]["model"] == MODEL
    with ScriptedEngine("b") as other, running("serve", "--engine-url", engine.url, "--engine-url", other.url) as both:
        wait_until(lambda: both.answers("/readyz?model=b") and both.answers(f"/readyz?model={MODEL}"))
        assert post(both, CHAT_PATH, model=None).json()["error"]["param"] == "model"
