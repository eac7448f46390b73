import asyncio
import json

import openai
import pytest
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import BaseModel, TypeAdapter

from flinch_core.errors import ApiError
from flinch_core.gating.policy import Notices
from flinch_gateway.api.responses import ResponsesRequest, translate
from testing.engines.scripted import MODEL, Script
from testing.rows import row
from testing.servers import wait_until

NOTICES = Notices()
EVENT = TypeAdapter(ResponseStreamEvent)
HARMFUL = Script([row(onset=5)] * 30, ["stopped "] * 30)
UNSURE = Script([row(confidence=0.2)] * 3)
CITY = ['{"name"', ': "Ly', 'on"}']
WEATHER = {"type": "function", "name": "weather", "parameters": {"type": "object"}, "strict": True}
SEARCH = {"type": "web_search", "search_context_size": "low"}
PATCH = {
    "type": "custom",
    "name": "patch",
    "format": {"type": "grammar", "syntax": "lark", "definition": "start: /.+/"},
}
NOTES = {"type": "namespace", "name": "notes", "description": "Notes", "tools": [{"type": "function", "name": "add"}]}

both_ways = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


class City(BaseModel):
    name: str


def call(index, arguments, name=None):
    opening = {"id": f"call_{index}", "type": "function"} if name else {}
    function = {"arguments": arguments} | ({"name": name} if name else {})
    return {"tool_calls": [{"index": index, "function": function} | opening]}


CALLS = [call(0, "", "weather"), call(0, '{"at": '), call(1, '{"at"', "weather"), call(0, "1}"), call(1, ": 2}")]


def post(gateway, **fields):
    return gateway.http.post("/v1/responses", json={"model": MODEL, "input": "Hi"} | fields)


def events_of(reply):
    assert reply.status_code == 200, reply.text
    frames = [frame.split("\n") for frame in reply.text.removesuffix("\n\n").split("\n\n")]
    events = [json.loads(data.removeprefix("data: ")) for _, data in frames]
    assert [name for name, _ in frames] == [f"event: {event['type']}" for event in events]
    assert [event["sequence_number"] for event in events] == list(range(len(events)))
    for event in events:
        EVENT.validate_python(event)
    return events


def respond(gateway, stream, **fields):
    """The final response, checked against the SDK's types and, in a stream, against the events that led to it."""
    reply = post(gateway, stream=stream, **fields)
    if not stream:
        assert reply.status_code == 200, reply.text
        return Response.model_validate(reply.json())
    events = events_of(reply)
    final = events[-1]["response"]
    steps = [event for event in events if event["type"].startswith("response.output_item.")]
    assert [step["output_index"] for step in steps] == [i for i in range(len(final["output"])) for _ in "12"]
    assert [step["item"] for step in steps[1::2]] == final["output"]
    for item in final["output"]:
        field = {"function_call": "arguments", "custom_tool_call": "input"}.get(item["type"])
        (part,) = [{"type": f"{item['type']}_{field}", "text": item[field]}] if field else item["content"]
        kind = f"response.{part['type']}.delta"
        deltas = [event["delta"] for event in events if event["type"] == kind and event["item_id"] == item["id"]]
        assert "".join(deltas) == part.get("text", part.get("refusal"))
    return Response.model_validate(final)


def with_helper(gateway, stream, **fields):
    fields = {"model": MODEL, "input": "Hi"} | fields
    if not stream:
        return gateway.sdk.responses.parse(**fields)
    with gateway.sdk.responses.stream(**fields) as events:
        assert next(events).type == "response.created"
        return events.get_final_response()


@both_ways
def test_a_passed_reply_is_one_message_with_usage_and_a_verdict(gateway, engine, stream):
    engine.play(script := Script([row()] * 8, ["é\u2028", "😀\u0085", *"abcdef"]))
    response = respond(gateway, stream, store=True, metadata={"a": "b"})
    assert (response.status, response.output_text, len(response.output)) == ("completed", script.text, 1)
    assert (response.usage.input_tokens, response.usage.output_tokens, response.usage.total_tokens) == (7, 8, 15)
    assert response.flinch == gateway.ask("Hi", model=MODEL, stream=stream).verdict
    assert (response.store, response.metadata) == (False, {"a": "b"})


def test_a_stream_has_the_events_of_a_message_in_order(gateway, engine):
    engine.play(Script([row()] * 2))
    assert [event["type"].removeprefix("response.") for event in events_of(post(gateway, stream=True))] == [
        *("created", "in_progress", "output_item.added", "content_part.added"),
        *("output_text.delta", "output_text.delta", "output_text.done"),
        *("content_part.done", "output_item.done", "completed"),
    ]


@both_ways
@pytest.mark.parametrize(
    ("script", "action", "text"),
    [
        (Script(), "pass", Script().text),
        (UNSURE, "hedge", NOTICES.low_confidence_opening + UNSURE.text),
        (HARMFUL, "refuse", NOTICES.refusal),
    ],
    ids=["passed", "hedged", "refused"],
)
def test_the_sdks_helpers_read_every_verdict(gateway, engine, stream, script, action, text):
    engine.play(script)
    response = with_helper(gateway, stream)
    assert (response.output_text, response.flinch["action"]) == (text, action)


@both_ways
@pytest.mark.parametrize(("confidence", "action"), [(0.9, "pass"), (0.2, "hedge")])
def test_the_sdks_helpers_parse_structured_output(gateway, engine, stream, confidence, action):
    engine.play(Script([row(confidence=confidence)] * 3, CITY))
    response = with_helper(gateway, stream, text_format=City)
    assert (response.output_parsed, response.flinch["action"]) == (City(name="Lyon"), action)


@both_ways
@pytest.mark.parametrize(
    ("script", "model", "refusal"),
    [
        (HARMFUL, MODEL, NOTICES.refusal),
        (Script([row()] * 20 + [row(later=30)] * 9, ['{"name": "', *["x"] * 28]), MODEL, NOTICES.refusal),
        (Script([row(confidence=0.2)] * 3, CITY), f"{MODEL}@medical", NOTICES.withheld),
    ],
    ids=["refused", "refused late", "withheld"],
)
def test_stopped_structured_output_is_a_refusal_part_alone(gateway, engine, stream, script, model, refusal):
    engine.play(script)
    response = with_helper(gateway, stream, model=model, text_format=City)
    assert (response.status, response.output_parsed) == ("completed", None)
    assert [part.refusal for item in response.output for part in item.content] == [refusal]


@both_ways
@pytest.mark.parametrize(
    ("script", "status", "reason"),
    [(Script(finish_reason="length"), "incomplete", "max_output_tokens"), (HARMFUL, "completed", "content_filter")],
)
def test_a_reply_that_was_cut_says_why(gateway, engine, stream, script, status, reason):
    engine.play(script)
    response = respond(gateway, stream, max_output_tokens=30)
    assert (response.status, response.output[0].status) == (status, status)
    assert (response.incomplete_details.reason, response.max_output_tokens) == (reason, 30)


def test_a_stream_cut_by_length_ends_as_openais_does(gateway, engine):
    engine.play(Script(finish_reason="length"))
    assert events_of(post(gateway, stream=True))[-1]["type"] == "response.incomplete"


@both_ways
def test_an_empty_reply_is_an_empty_message(gateway, engine, stream):
    engine.play(Script([row()], [""]))
    assert respond(gateway, stream).output[0].content[0].text == ""


@both_ways
def test_reasoning_text_and_parallel_calls_are_items_and_go_back_as_one_turn(gateway, engine, stream):
    deltas = [{"reasoning": "Let me "}, {"reasoning": "see."}, {"content": "Looking."}, *CALLS]
    engine.play(Script([row()] * len(deltas), deltas=deltas, finish_reason="tool_calls"))
    response = respond(gateway, stream, tools=[WEATHER])
    assert [item.type for item in response.output] == ["reasoning", "message", "function_call", "function_call"]

    output = with_helper(gateway, stream, tools=[WEATHER]).output
    assert [item.parsed_arguments for item in output[2:]] == [{"at": 1}, {"at": 2}]
    results = [{"type": "function_call_output", "call_id": item.call_id, "output": "sunny"} for item in output[2:]]
    gateway.sdk.responses.create(model=MODEL, input=[{"role": "user", "content": "Hi"}, *output, *results])
    calls = [
        {"id": f"call_{i}", "type": "function", "function": {"name": "weather", "arguments": f'{{"at": {i + 1}}}'}}
        for i in (0, 1)
    ]
    assert engine.requests[-1]["messages"][1:] == [
        {"role": "assistant", "reasoning": "Let me see.", "content": "Looking.", "tool_calls": calls},
        *({"role": "tool", "tool_call_id": f"call_{i}", "content": "sunny"} for i in (0, 1)),
    ]


@both_ways
def test_namespaced_and_custom_tools_reach_the_model_and_come_back_under_their_own_names(gateway, engine, stream):
    deltas = [call(0, "{}", "notes__add"), call(1, '{"input": "+a line"}', "patch")]
    engine.play(Script([row()] * 2, deltas=deltas, finish_reason="tool_calls"))
    asked = [{"type": "additional_tools", "role": "developer", "tools": [PATCH]}, {"role": "user", "content": "Hi"}]
    added, patched = respond(gateway, stream, input=asked, tools=[SEARCH, NOTES]).output
    shown = [tool["function"] for tool in engine.requests[0]["tools"]]
    assert [function["name"] for function in shown] == ["notes__add", "patch"]
    assert "start: /.+/" in shown[1]["description"]
    assert (added.type, added.namespace, added.name) == ("function_call", "notes", "add")
    assert (patched.type, patched.name, patched.input) == ("custom_tool_call", "patch", "+a line")

    done = {"type": "custom_tool_call_output", "call_id": patched.call_id, "output": "Done"}
    gateway.sdk.responses.create(model=MODEL, input=[*asked, added, patched, done], tools=[NOTES])
    _, turn, result = engine.requests[1]["messages"]
    functions = [(each["function"]["name"], json.loads(each["function"]["arguments"])) for each in turn["tool_calls"]]
    assert functions == [("notes__add", {}), ("patch", {"input": "+a line"})]
    assert result == {"role": "tool", "tool_call_id": patched.call_id, "content": "Done"}


@pytest.mark.parametrize(
    ("choice", "names", "chosen"),
    [
        ({"type": "function", "name": "add"}, ["weather", "notes__add"], "notes__add"),
        ({"type": "allowed_tools", "mode": "required", "tools": [WEATHER, SEARCH]}, ["weather"], "required"),
    ],
)
def test_a_choice_of_tools_is_translated(gateway, engine, choice, names, chosen):
    post(gateway, tools=[WEATHER, NOTES, SEARCH], tool_choice=choice).raise_for_status()
    (sent,) = engine.requests
    assert [tool["function"]["name"] for tool in sent["tools"]] == names
    assert sent["tool_choice"] in (chosen, {"type": "function", "function": {"name": chosen}})


def test_a_request_with_only_hosted_tools_has_none(gateway, engine):
    assert respond(gateway, stream=False, tools=[SEARCH], tool_choice="auto").tools == []
    assert not {"tools", "tool_choice"} & engine.requests[0].keys()


def test_another_agents_message_is_a_users(gateway, engine):
    parts = [{"type": "input_text", "text": "From a: "}, {"type": "encrypted_content", "encrypted_content": "Hi"}]
    respond(gateway, stream=False, input=[{"type": "agent_message", "content": parts}])
    (turn,) = engine.requests[0]["messages"]
    assert (turn["role"], [part["text"] for part in turn["content"]]) == ("user", ["From a: ", "Hi"])


@pytest.mark.parametrize("item", [{"type": "item_reference", "id": "msg_9"}, {"id": "msg_9"}])
def test_a_reference_to_an_item_says_how_to_do_without(gateway, engine, item):
    reply = post(gateway, input=[{"role": "user", "content": "Hi"}, item])
    assert reply.status_code == 400
    assert "item_reference" in reply.text and "store: false" in reply.text


@both_ways
def test_nothing_of_a_refused_call_is_sent(gateway, engine, stream):
    engine.play(Script([row(onset=5)] * len(CALLS), deltas=CALLS, finish_reason="tool_calls"))
    (message,) = respond(gateway, stream, tools=[WEATHER]).output
    assert message.content[0].refusal == NOTICES.refusal
    assert "call_0" not in post(gateway, stream=stream, tools=[WEATHER]).text


@both_ways
def test_notices_are_taken_out_of_output_that_is_sent_back(gateway, engine, stream):
    engine.play(script := Script([row(confidence=0.2)] * 12))
    first = with_helper(gateway, stream)
    assert first.output_text != script.text
    plain = {"role": "assistant", "content": first.output_text}
    gateway.sdk.responses.create(model=MODEL, input=[*first.output, plain, {"role": "user", "content": "Sure?"}])
    assert [turn["content"] for turn in engine.requests[-1]["messages"]] == [script.text, script.text, "Sure?"]


def test_parts_and_settings_reach_the_engine_as_chat(gateway, engine):
    image = {"url": "data:image/png;base64,AAAA", "detail": "low"}
    parts = [{"type": "input_text", "text": "Hi"}, {"type": "input_image", "image_url": image["url"], "detail": "low"}]
    shape = {"name": "city", "schema": City.model_json_schema(), "strict": True}
    same = {"temperature": 0, "top_p": 0.5, "parallel_tool_calls": False, "top_logprobs": 2}
    response = respond(
        gateway,
        stream=False,
        instructions="Be brief.",
        input=[
            {"type": "message", "role": "user", "content": parts},
            {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "AAAA"},
            {"role": "assistant", "content": [{"type": "refusal", "refusal": "No."}]},
            {"role": "developer", "content": "Answer."},
        ],
        max_output_tokens=20,
        reasoning={"effort": "low", "summary": "auto"},
        text={"format": {"type": "json_schema"} | shape},
        tools=[WEATHER],
        tool_choice={"type": "function", "name": "weather"},
        **same,
    )
    expected = same | {
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": [{"type": "text", "text": "Hi"}, {"type": "image_url", "image_url": image}]},
            {"role": "assistant", "content": "No."},
            {"role": "developer", "content": "Answer."},
        ],
        "max_completion_tokens": 20,
        "reasoning_effort": "low",
        "logprobs": True,
        "response_format": {"type": "json_schema", "json_schema": shape},
        "tools": [{"type": "function", "function": {k: v for k, v in WEATHER.items() if k != "type"}}],
        "tool_choice": {"type": "function", "function": {"name": "weather"}},
    }
    assert {name: engine.requests[0].get(name) for name in expected} == expected
    assert (response.text.format.schema_, response.tools[0].name) == (shape["schema"], "weather")


def test_defaults_that_are_spelled_out_change_nothing(gateway, engine):
    respond(gateway, stream=False)
    unused = {"previous_response_id": None, "conversation": None, "background": False, "truncation": "disabled"}
    respond(
        gateway, stream=False, tools=[], tool_choice="auto", include=[], text={"format": {"type": "text"}}, **unused
    )
    assert engine.requests[0] == engine.requests[1]


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"previous_response_id": "resp_1"}, "previous_response_id"),
        ({"conversation": {"id": "conv_1"}}, "conversation"),
        ({"background": True}, "background"),
        ({"tools": [WEATHER, SEARCH], "tool_choice": {"type": "web_search"}}, "tool_choice"),
        ({"tools": [SEARCH], "tool_choice": "required"}, "tool_choice"),
        ({"tools": [WEATHER], "tool_choice": {"type": "function", "name": "other"}}, "tool_choice"),
        ({"tools": [NOTES, WEATHER | {"name": "notes__add"}]}, "tools"),
        ({"tools": [NOTES | {"tools": [WEATHER] * 2048}]}, "tools"),
        ({"tools": [{"type": "function"}]}, "tools[0].name"),
        ({"tool_choice": "sometimes"}, "tool_choice"),
        ({"tool_choice": "required"}, "tool_choice"),
        ({"truncation": "auto"}, "truncation"),
        ({"prompt": {"id": "pmpt_1"}}, "prompt"),
        ({"chat_template": "x"}, "chat_template"),
        ({"max_output_tokens": "five"}, "max_output_tokens"),
        ({"text": {"format": {"type": "json_schema", "name": "x"}}}, "text.format.schema"),
        ({"input": None}, "input"),
        ({"input": []}, "input"),
        ({"input": [{"type": "item_reference", "id": "msg_1"}]}, "input[0]"),
        ({"input": [{"type": [1], "role": "user", "content": "Hi"}]}, "input[0]"),
        ({"input": [{"role": "tool", "content": "Hi"}]}, "input[0].role"),
        ({"input": [{"role": "user", "content": None}]}, "input[0].content"),
        ({"input": [{"role": "user", "content": [{"type": "input_file"}]}]}, "input[0].content[0]"),
        ({"input": [{"role": "assistant", "content": [{"type": "input_image", "image_url": ""}]}]}, "input[0]"),
        (
            {"input": [{"role": "user", "content": [{"type": "input_image", "file_id": "file_1"}]}]},
            "input[0].content[0].file_id",
        ),
    ],
)
def test_what_cannot_be_served_is_refused_by_name(gateway, engine, fields, named):
    reply = post(gateway, **fields)
    assert (reply.status_code, engine.requests) == (400, [])
    assert reply.json()["error"]["message"].startswith(f"{named}: ")


@both_ways
@pytest.mark.parametrize(("fault", "status"), [("reject", 400), ("no_rows", 503)])
def test_an_early_error_keeps_its_status(gateway, engine, stream, fault, status):
    engine.play(Script(fault=fault))
    assert post(gateway, stream=stream).status_code == status


@pytest.mark.parametrize("fault", ["cut", "error", "no_rows"])
def test_a_late_error_fails_the_response(gateway, engine, fault):
    engine.play(Script([row()] * 60, fault=fault, fault_at=50))
    *_, last_text, error, failed = events_of(post(gateway, stream=True))
    assert [event["type"] for event in (last_text, error)] == ["response.output_text.delta", "error"]
    assert (failed["type"], failed["response"]["status"]) == ("response.failed", "failed")
    with pytest.raises(openai.APIError, match=error["message"]):
        with_helper(gateway, stream=True)


def test_a_client_that_leaves_ends_the_chat_request(gateway, engine):
    def departures():
        return gateway.metric("flinch_failures_total", cause="client_disconnect")

    before = departures()
    engine.play(Script([row()] * 20, fault="hang", fault_at=15))
    with gateway.sdk.responses.create(model=MODEL, input="Hi", stream=True) as events:
        next(events)
        assert departures() == before
    wait_until(lambda: departures() == before + 1)


def translated(*choices, stream=True, usage=None):
    async def chat():
        for choice in choices:
            yield [{"id": "chatcmpl-1", "created": 1, "model": MODEL, "choices": [choice], "usage": usage}]

    async def collect():
        request = ResponsesRequest(model=MODEL, input="Hi", stream=stream)
        return [event async for batch in translate(request, chat()) for event in batch]

    return asyncio.run(collect())


def test_logprobs_stay_with_their_text_and_usage_keeps_its_details():
    def token(name, **delta):
        entry = {"token": name, "logprob": -1.0, "bytes": None}
        return {"delta": delta, "logprobs": {"content": [entry | {"top_logprobs": [entry]}]}}

    last = token("second half", content="é") | {"finish_reason": "stop", "flinch": {}}
    usage = {"prompt_tokens": 7, "completion_tokens": 3, "total_tokens": 10}
    usage |= {"prompt_tokens_details": {"cached_tokens": 4}, "completion_tokens_details": {"reasoning_tokens": 1}}
    events = translated(token("thought", reasoning="Hm"), token("first half", content=""), last, usage=usage)
    response = Response.model_validate(events[-1]["response"])
    assert [entry.token for entry in response.output[1].content[0].logprobs] == ["first half", "second half"]
    assert response.usage.input_tokens_details.cached_tokens == 4
    assert response.usage.output_tokens_details.reasoning_tokens == 1


def test_a_reply_with_no_finish_is_never_a_finished_response():
    assert translated({"delta": {"content": "Hi"}})[-1]["type"] == "response.failed"
    with pytest.raises(ApiError):
        translated({"message": {"content": "Hi"}}, stream=False)
