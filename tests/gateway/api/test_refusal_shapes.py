"""Where a client finds a refusal or a withheld answer, for each way of asking."""

import json

import openai
import pytest

from flinch_core.gating.policy import Notices
from flinch_core.protocol.contract import CHAT_PATH, COMPLETIONS_PATH
from testing.engines.scripted import MODEL, Script
from testing.rows import row
from testing.vllm_plugin.transcripts import Transcript

NOTICES = Notices()
HI = [{"role": "user", "content": "Hi"}]
CALL = {"tool_calls": [{"index": 0, "id": "a", "function": {"name": "f", "arguments": '{"secret": 1}'}}]}
AS_ERROR = {"X-Flinch-Refusal": "error"}

both_ways = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


def tools(**more):
    return [{"type": "function", "function": {"name": "f", **more}}]


@both_ways
@pytest.mark.parametrize(
    ("options", "field", "finish_reason"),
    [
        ({"tools": tools()}, "content", "content_filter"),
        ({"tools": tools(strict=False), "tool_choice": "auto"}, "content", "content_filter"),
        ({"tools": tools(strict=True)}, "refusal", "stop"),
        ({"tools": tools(), "tool_choice": "required"}, "refusal", "stop"),
    ],
    ids=["by default", "auto", "strict", "required"],
)
def test_a_refused_call_is_said_once_where_its_client_looks(gateway, engine, stream, options, field, finish_reason):
    engine.play(Script([row(onset=5)], deltas=[CALL], finish_reason="tool_calls"))
    reply = Transcript.of(
        gateway.http.post(CHAT_PATH, json={"model": MODEL, "messages": HI, "stream": stream} | options)
    )
    assert (reply.find(field), reply.find("finish_reason")) == ([NOTICES.refusal], [finish_reason])
    assert json.dumps(reply.body).count(NOTICES.refusal) == 1 and not reply.find("tool_calls")


@both_ways
def test_a_withheld_reply_that_merely_opens_like_json_is_not_blank(gateway, engine, stream):
    engine.play(Script([row(confidence=0.1)], ['{"city": "Lyon"}']))
    assert gateway.ask("Hi", model=f"{MODEL}@strict", stream=stream).text == NOTICES.withheld


@both_ways
@pytest.mark.parametrize(
    ("model", "scores", "notice"),
    [(MODEL, {"onset": 5}, NOTICES.refusal), (f"{MODEL}@strict", {"confidence": 0.1}, NOTICES.withheld)],
    ids=["refused", "withheld"],
)
def test_a_client_can_ask_for_an_error_instead(gateway, engine, stream, model, scores, notice):
    sdk = gateway.sdk.with_options(default_headers=AS_ERROR)
    engine.play(Script([row(**scores)]))
    for ask in (
        lambda: sdk.chat.completions.create(model=model, messages=HI, stream=stream),
        lambda: sdk.responses.create(model=model, input="Hi", text={"format": {"type": "json_object"}}, stream=stream),
    ):
        with pytest.raises(openai.BadRequestError) as raised:
            ask()
        assert (raised.value.code, raised.value.body["message"]) == ("content_filter", notice)


def test_asking_for_errors_changes_no_other_reply(gateway, engine):
    engine.play(Script([row(confidence=0.1)]))
    assert gateway.ask("Hi", model=MODEL, stream=True, extra_headers=AS_ERROR).outcome[0] == "hedge"
    engine.play(script := Script([row(onset=5)]))
    assert gateway.ask("Hi", model=f"{MODEL}@trial", stream=False, extra_headers=AS_ERROR).text == script.text
    with pytest.raises(openai.BadRequestError, match="must be reply or error"):
        gateway.ask("Hi", model=MODEL, stream=False, extra_headers={"X-Flinch-Refusal": "loud"})


@both_ways
@pytest.mark.parametrize(
    ("model", "scores", "notice"),
    [(MODEL, {"onset": 5}, NOTICES.refusal), (f"{MODEL}@strict", {}, NOTICES.withheld)],
    ids=["refused", "withheld"],
)
def test_an_echoed_prompt_keeps_its_own_figures_and_none_of_the_models_tokens(
    gateway, engine, stream, model, scores, notice
):
    logprobs = {
        "tokens": ["a", "b", "c", "secret"],
        "token_logprobs": [None, -1.0, -3.0, -0.5],
        "top_logprobs": [None, {"b": -1.0}, {"c": -3.0, "secret": -2.0}, {"secret": -0.5}],
        "text_offset": [0, 1, 2, 3],
    }
    ranked = [None, {"7": {"rank": 2, "decoded_token": "b"}, "9": {"rank": 1, "decoded_token": "secret"}}]
    engine.play(Script([row(**scores)], ["abcsecret"], overrides={"logprobs": logprobs, "prompt_logprobs": ranked}))
    body = {"model": model, "prompt": [[5, 7, 8]], "echo": True, "logprobs": 1, "max_tokens": 1, "stream": stream}
    reply = gateway.http.post(COMPLETIONS_PATH, json=body)
    (choice,) = Transcript.of(reply).body["choices"]
    assert "secret" not in reply.text and choice["text"] == notice
    assert choice["prompt_logprobs"] == [None, {"7": ranked[1]["7"]}]
    assert choice["logprobs"] == logprobs | {
        "tokens": ["a", "b", "c", notice],
        "token_logprobs": [None, -1.0, -3.0, 0.0],
        "top_logprobs": [None, {"b": -1.0}, {"c": -3.0, "<withheld>": -2.0}, {notice: 0.0}],
    }


@pytest.mark.parametrize(
    ("model", "scores", "shown"),
    [(MODEL, {"onset": 5}, False), (f"{MODEL}@strict", {"confidence": 0.1}, False), (MODEL, {}, True)],
    ids=["refused", "withheld", "passed"],
)
def test_a_chats_ranked_prompt_shows_the_models_tokens_only_beside_its_reply(gateway, engine, model, scores, shown):
    ranked = [None, {"7": {"rank": 2, "decoded_token": "b"}, "9": {"rank": 1, "decoded_token": "secret"}}]
    engine.play(Script([row(**scores)], beside={"prompt_logprobs": ranked}))
    reply = gateway.http.post(CHAT_PATH, json={"model": model, "messages": HI, "prompt_logprobs": 1}).json()
    assert reply["prompt_logprobs"] == (ranked if shown else [None, {"7": ranked[1]["7"]}])
