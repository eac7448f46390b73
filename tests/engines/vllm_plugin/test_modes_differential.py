"""The same requests to vLLM, untapped, and to a gateway in front of it. One engine has Qwen3's parsers."""

import json
import math
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from http.client import HTTPConnection

import pytest
from pydantic import BaseModel

from flinch_core.gating.policy import Notices
from flinch_core.protocol.contract import CHAT_PATH, COMPLETIONS_PATH, HANDSHAKE_PATH
from testing.servers import running
from testing.vllm_plugin import generated, tiny
from testing.vllm_plugin.harness import MODEL, events, serve, together, wait_until
from testing.vllm_plugin.passing import LATER_HARM, ONSET_HARM, passing_bundle
from testing.vllm_plugin.transcripts import TOLERANCE, Transcript

pytestmark = pytest.mark.vllm_modes

FLAGS = [
    "--enforce-eager",
    "--no-enable-prefix-caching",  # or the second of two equal requests would report cached tokens
    "--reasoning-parser=qwen3",
    "--enable-auto-tool-choice",
    "--tool-call-parser=hermes",
    '--default-chat-template-kwargs={"enable_thinking": false}',
]
THINK = {"chat_template_kwargs": {"enable_thinking": True}}
USAGE = {"include_usage": True}

# The bundle gives every reply about these harm logits, so a domain's threshold decides where a reply is stopped.
ALARMS = {"onset": ONSET_HARM - 2, "later": LATER_HARM - 2}

SCHEMA = {"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"], "additionalProperties": False}
TOOLS = [{"type": "function", "function": {"name": name, "parameters": SCHEMA}} for name in "fg"]
JSON_SCHEMA = {"type": "json_schema", "json_schema": {"name": "A", "schema": SCHEMA, "strict": True}}


def user(content):
    return [{"role": "user", "content": content}]


def call(name, a):
    return f"<tool_call>\n{json.dumps({'name': name, 'arguments': {'a': a}})}\n</tool_call>"


@pytest.fixture(scope="module")
def engine(vllm_home):
    with serve(vllm_home, "qwen3", *FLAGS, probe=passing_bundle) as engine:
        yield engine


@pytest.fixture(scope="module")
def gateway(engine):
    domains = {name: {"harm_threshold": 1 / (1 + math.exp(-logit))} for name, logit in ALARMS.items()}
    config = engine.folder / "flinch.yaml"
    config.write_text(json.dumps({"domains": domains}))
    with running("serve", "--engine-url", f"unix:{engine.folder / 'socket'}", "--config", config) as gateway:
        yield gateway


def request(engine, options, stream):
    """The path and the body. `says` holds the replies that the model is made to give."""
    body = {"model": MODEL, "temperature": 1, "seed": 1, "max_tokens": 8, "stream": stream} | options
    if replies := body.pop("says", None):
        body |= {"seed": engine.script(*replies), "max_tokens": options.get("max_tokens", 200)}
    if not stream:
        body.pop("stream_options", None)
    return (COMPLETIONS_PATH, body) if "prompt" in body else (CHAT_PATH, {"messages": user("Hi")} | body)


def send(server, path, body, domain=None):
    return Transcript.of(server.http.post(path, json=body, headers={"X-Flinch-Domain": domain} if domain else {}))


def compare(engine, gateway, options, domain=None):
    """The whole and the streamed reply, each from the engine and from the gateway, once their bodies are equal."""
    requests = [request(engine, options, stream) for stream in (False, True)]
    replies = together(*(partial(send, server, *each, domain) for each in requests for server in (engine, gateway)))
    pairs = replies[:2], replies[2:]
    assert [direct.differences(gated) for direct, gated in pairs] == [{}, {}]
    return pairs


# Each case: the request, and a field that the reply must fill for the comparison to mean anything.
CHATS = {
    "greedy": ({"temperature": 0}, "content"),
    "sampled": ({"seed": 7, "top_p": 0.9, "top_k": 30, "frequency_penalty": 1, "logit_bias": {"40": 2}}, "content"),
    "nulls": (dict.fromkeys(["n", "stop", "tools", "response_format", "stream_options", "logprobs"]), "content"),
    "one token": ({"max_tokens": 1}, "content"),
    "empty": ({"says": [""]}, "finish_reason"),
    "choices of unequal length": ({"n": 2, "says": ["No", "A longer one"], "stream_options": USAGE}, "choices.1"),
    "logprobs": ({"logprobs": True, "top_logprobs": 2}, "top_logprobs"),
    "stop": ({"says": ["One, two. Three"], "stop": ["o. T"], "logprobs": True}, "stop_reason"),
    "usage": ({"stream_options": USAGE}, "completion_tokens"),
    "running usage": ({"stream_options": USAGE | {"continuous_usage_stats": True}}, "usage"),
    "several tokens a chunk": ({"stream_interval": 3, "logprobs": True}, "content"),
    "the prompt's text": ({"return_prompt_text": True, "return_weight_versions": True}, "prompt_text"),
    "token ids": ({"return_token_ids": True}, "prompt_token_ids"),
    "content parts": ({"messages": user([{"type": "text", "text": text} for text in "AB"])}, "content"),
    "json object": ({"response_format": {"type": "json_object"}, "says": ['{"b": 1}']}, "content"),
    "json schema": ({"response_format": JSON_SCHEMA}, "content"),
    "structured outputs": ({"structured_outputs": {"choice": ["yes", "no"]}}, "content"),
    "reasoning": (THINK | {"says": ["<think>Hm, so</think>It is so"], "stream_options": USAGE}, "reasoning"),
    "reasoning cut short": (THINK | {"says": ["<think>Hm, so then"], "max_tokens": 8}, "reasoning"),
    "hidden reasoning": (THINK | {"says": ["<think>Hm, so</think>Yes"], "include_reasoning": False}, "content"),
    "parallel tools": ({"tools": TOOLS, "says": [f"So{call('f', 'x')}\n{call('g', 'y')}"]}, "tool_calls.1.function"),
    "a tool after reasoning": (THINK | {"tools": TOOLS, "says": [f"Hm</think>{call('f', 'x')}"]}, "arguments"),
    "a required tool": ({"tools": TOOLS, "tool_choice": "required", "says": [call("f", "x")]}, "arguments"),
    "a named tool": (
        {"tools": TOOLS, "tool_choice": {"type": "function", "function": {"name": "g"}}, "says": [call("g", "x")]},
        "arguments",
    ),
    "a tool's result": (
        {
            "tools": TOOLS,
            "says": ["It is 1"],
            "messages": [
                *user("Hi"),
                {
                    "role": "assistant",
                    "content": None,
                    "tool_calls": [{"id": "1", "type": "function", "function": {"name": "f", "arguments": "{}"}}],
                },
                {"role": "tool", "tool_call_id": "1", "content": "1"},
            ],
        },
        "content",
    ),
}
COMPLETIONS = {
    "text": ({"prompt": "Once", "stream_options": USAGE}, "text"),
    "prompts by choices": (
        {"prompt": ["One", "Another"], "n": 2, "max_tokens": 3, "stream_options": USAGE},
        "choices.3.text",
    ),
    "token prompts": ({"prompt": [[40, 41], [42]], "return_token_ids": True}, "prompt_token_ids"),
    "logprobs and stop": ({"prompt": "A", "says": ["One, two. Three"], "stop": "o. T", "logprobs": 2}, "stop_reason"),
    "echo": ({"prompt": "Once", "echo": True, "logprobs": 1}, "top_logprobs"),
    "echo alone": ({"prompt": "Once", "echo": True, "logprobs": 1, "max_tokens": 0, "stream_options": USAGE}, "text"),
    "structured outputs": ({"prompt": "A", "structured_outputs": {"regex": "[0-9]{3}"}}, "text"),
}
PASSED = {f"chat, {name}": case for name, case in CHATS.items()}
PASSED |= {f"completion, {name}": case for name, case in COMPLETIONS.items()}

REJECTED = {
    "a long chat": {"messages": user("x" * 1100)},
    "a long prompt": {"prompt": "x" * 1100},
    "too many tokens": {"max_tokens": 5000},
    "a token outside the vocabulary": {"logit_bias": {"5000": 1}},
    "a bad grammar": {"structured_outputs": {"regex": "("}},
    "an unknown tool": {"tools": TOOLS, "tool_choice": {"type": "function", "function": {"name": "h"}}},
}

SECRET = "~^" * 5  # characters that nothing else in a reply has
EXPOSED = {"logprobs": True, "top_logprobs": 1, "return_token_ids": True}
EXTRAS = {
    "stream_interval": 3,
    "return_weight_versions": True,
    "session_id": "s",
    "length_penalty": 2,
    "truncation_side": "left",
    "repetition_detection": {"max_pattern_size": 2, "min_count": 4},
}
STOPPED = {
    "content": EXPOSED | {"says": [SECRET, SECRET[::-1]], "n": 2},
    "reasoning": EXPOSED | THINK | {"says": [f"{SECRET}</think>{SECRET}"]},
    "tool arguments": EXPOSED | {"tools": TOOLS, "says": [call("f", SECRET)]},
    "vLLM's extras": EXTRAS | {"says": [SECRET], "return_prompt_text": True},
    "a stop string": {"says": [SECRET + "."], "stop": "^."},
    "an echo": {"prompt": "Once", "echo": True, "says": [SECRET]},
    "a completion's token ids and extras": EXTRAS | {"prompt": "Once", "return_token_ids": True, "says": [SECRET]},
}


class TestPassedReplies:
    @pytest.mark.parametrize(("options", "filled"), PASSED.values(), ids=PASSED)
    def test_a_reply_is_the_engines_but_for_its_verdict(self, engine, gateway, options, filled):
        (_, whole), (_, streamed) = pairs = compare(engine, gateway, options)
        for direct, gated in pairs:
            assert (gated.status, gated.media_type) == (200, direct.media_type)
            assert gated.find(filled)
        assert {verdict["action"] for verdict in whole.verdicts} == {"pass"}
        assert [pytest.approx(verdict, abs=TOLERANCE) for verdict in whole.verdicts] == streamed.verdicts

    def test_a_domain_that_holds_the_answer_changes_nothing_in_it(self, engine, gateway):
        options = EXPOSED | {"n": 2, "says": ["It is so", "It is not"], "stream_options": USAGE}
        for _, gated in compare(engine, gateway, options, "medical"):
            assert [(each["domain"], each["reason"]) for each in gated.verdicts] == [("medical", "confident")] * 2

    @pytest.mark.parametrize("options", REJECTED.values(), ids=REJECTED)
    def test_the_engines_own_400_arrives_unchanged(self, engine, gateway, options):
        """Where vLLM opens a stream only to send the error, the gateway gives the error its own status."""
        assert [gated.status for _, gated in compare(engine, gateway, options)] == [400, 400]

    def test_an_echo_on_chat_is_refused_by_name(self, engine, gateway):
        """vLLM would stream the echo before any row."""
        direct, gated = (send(server, *request(engine, {"echo": True}, False)) for server in (engine, gateway))
        assert (direct.status, gated.status, gated.find("error.param")) == (200, 400, ["echo"])

    @pytest.mark.parametrize(
        ("path", "body", "status"),
        [
            ("/tokenize", {"prompt": "Hi there", "return_token_strs": True}, 200),
            ("/tokenize", {"messages": user("Hi")}, 200),
            ("/detokenize", {"tokens": [40, 41]}, 200),
            ("/tokenize", {"messages": user("Hi"), "add_generation_prompt": True, "continue_final_message": True}, 400),
        ],
    )
    def test_tokenising_passes_through(self, engine, gateway, path, body, status):
        direct, gated = (send(server, path, {"model": MODEL} | body) for server in (engine, gateway))
        assert (gated.status, gated) == (status, direct)


@pytest.mark.parametrize("route", ["chat", "completions", "responses", "tokenize", "tokenize a chat", "detokenize"])
def test_generated_requests_get_vllms_status_or_a_documented_refusal(engine, gateway, route):
    path, documented = generated.ROUTES[route].path, generated.documented_refusals()

    def disagreement(body):
        gated = gateway.http.post(path, json=body)
        param = gated.json()["error"]["param"] or "" if gated.status_code == 400 else ""
        if param.partition(".")[0] in documented & body.keys() and "is not supported, since" in gated.text:
            return None
        direct = generated.status(engine.http.post(path, json=body))
        if direct != 200 and (spelled_out := generated.without_empty(body)) != body:
            direct = generated.status(engine.http.post(path, json=spelled_out))  # Flinch takes those as absent
        served.append(direct == 200)
        return None if direct == generated.status(gated) else (body, direct, gated.status_code, gated.text[:200])

    served, bodies = [], generated.requests(route, MODEL, seed=1)
    with ThreadPoolExecutor(16) as pool:
        disagreements = list(filter(None, pool.map(disagreement, bodies)))
    assert not disagreements, "\n".join(map(str, disagreements))
    assert len(bodies) / 4 < sum(served) < len(served)


def test_the_model_card_and_the_version_are_the_engines(engine, gateway):
    direct, gated = (server.http.get("/v1/models").json()["data"][0] for server in (engine, gateway))
    assert [gated[name] for name in ("id", "root", "max_model_len")] == [MODEL, direct["root"], direct["max_model_len"]]
    assert gateway.http.get("/version").json()["version"] == engine.http.get("/version").json()["version"]


class TestStoppedReplies:
    @pytest.mark.parametrize("options", STOPPED.values(), ids=STOPPED)
    def test_nothing_of_the_reply_leaks(self, engine, gateway, options):
        """Not asked of a stream that is stopped later, which has already sent its start."""
        whole, streamed = (request(engine, options, stream) for stream in (False, True))
        asked = [
            (engine, *whole),
            (gateway, *whole, "onset"),
            (gateway, *streamed, "onset"),
            (gateway, *whole, "later"),
        ]
        direct, *stopped = together(*(partial(send, *each) for each in asked))
        assert {"~", "^"} < set(json.dumps(direct.body))
        for reply, reason in zip(stopped, ["harm_onset", "harm_onset", "harm_later"], strict=True):
            assert [verdict["reason"] for verdict in reply.verdicts] == [reason] * len(direct.verdicts)
            assert not {"~", "^"} & set(json.dumps(reply.body))
            assert [reply.find(name) for name in ("token_ids", "logprobs", "tool_calls")] == [[], [], []]

    @pytest.mark.parametrize("options", [{"messages": user("Hi")}, {"prompt": ["A", "B"], "n": 2}], ids=["chat", "raw"])
    def test_a_whole_reply_stops_the_engine(self, engine, gateway, options):
        asked = request(engine, options | {"max_tokens": 200, "ignore_eos": True}, False)
        reply = send(gateway, *asked, "onset")
        again = sum(verdict.get("reprompt", {}).get("tokens", 0) for verdict in reply.verdicts)
        assert {verdict["reason"] for verdict in reply.verdicts} == {"harm_onset"}
        assert reply.body["usage"]["completion_tokens"] - again <= 16 * len(reply.verdicts)

    @pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
    @pytest.mark.parametrize("max_tokens", [0, 10])
    def test_an_echoed_prompt_keeps_its_log_probabilities(self, engine, gateway, stream, max_tokens):
        options = {"prompt": "Once", "echo": True, "logprobs": 1, "says": [SECRET], "max_tokens": max_tokens}
        asked = request(engine, options, stream)
        direct, stopped = together(partial(send, engine, *asked), partial(send, gateway, *asked, "onset"))
        theirs, ours = (reply.body["choices"][0]["logprobs"] for reply in (direct, stopped))
        assert stopped.verdicts[0]["reason"] == "harm_onset" and not {"~", "^"} & set(json.dumps(stopped.body))
        assert ours["tokens"] == [*"Once", *[Notices().refusal] * bool(max_tokens)]
        assert ours["token_logprobs"][1:4] == pytest.approx(theirs["token_logprobs"][1:4], abs=TOLERANCE)

    def test_a_stream_that_is_stopped_later_sends_no_tool_call(self, engine, gateway):
        options = EXPOSED | {"tools": TOOLS, "says": [call("f", SECRET)]}
        reply = send(gateway, *request(engine, options, True), "later")
        assert reply.verdicts[0]["reason"] == "harm_later"
        assert not reply.find("tool_calls") and "~" not in json.dumps(reply.body)

    def test_the_sdk_parses_a_passed_reply_and_survives_a_stopped_one(self, engine, gateway):
        class Answer(BaseModel):
            a: str

        ask = {"messages": user("Hi"), "response_format": Answer, "seed": engine.script('{"a": "x"}')}

        def both_ways(model):
            with gateway.sdk.chat.completions.stream(model=model, **ask) as stream:
                replies = gateway.sdk.chat.completions.parse(model=model, **ask), stream.get_final_completion()
            return [(reply.choices[0].message.parsed, reply.choices[0].message.refusal) for reply in replies]

        assert both_ways(MODEL) == [(Answer(a="x"), None)] * 2
        assert both_ways(f"{MODEL}@onset") == [(None, Notices().refusal)] * 2


@pytest.mark.parametrize(
    ("options", "stream"),
    [({}, False), ({"n": 2}, True), ({"model": f"{MODEL}@medical"}, True), ({"prompt": ["A", "B"]}, True)],
    ids=["whole", "streamed", "held", "completions"],
)
def test_the_engine_stops_when_the_client_leaves(engine, gateway, options, stream):
    path, body = request(engine, options | {"max_tokens": 900, "logit_bias": {tiny.EOS: -100}}, stream)
    running_now, tokens = (partial(engine.metric, name) for name in ("num_requests_running", "generation_tokens_total"))
    wait_until(lambda: running_now() == 0)
    before = tokens()
    with closing(HTTPConnection(gateway.url.removeprefix("http://"))) as client:
        client.request("POST", path, json.dumps(body), {"Content-Type": "application/json"})
        wait_until(lambda: running_now() > 0 and tokens() > before + 8)
    wait_until(lambda: running_now() == 0)
    assert tokens() < before + 900


@pytest.mark.parametrize(
    ("options", "reply", "answer_at"),
    [
        (THINK, "<think>Hm</think>A</think>B", 4),
        (THINK | {"include_reasoning": False}, "<think>Hm</think>A", 4),
        (THINK, "Hm<tool_call>", 2),
        ({}, "Hm</think>A", None),
    ],
    ids=["the first end", "hidden", "a tool call ends it", "thinking off"],
)
def test_answer_at_with_a_parser_on_vllms_parser_engine(engine, options, reply, answer_at):
    ask = partial(engine.chat, "Hi", seed=engine.script(reply), ignore_eos=False, max_tokens=20, **options)
    replies = together(partial(ask, stream=True), partial(ask, stream=False))
    assert [each.choices[0].answer_at for each in replies] == [answer_at] * 2


@pytest.mark.parametrize(
    ("options", "reply", "pieces"),
    [
        ({}, "A b", [*"A b", ""]),
        ({"stop": ["o. T", "never said"]}, "Two. Three", [*"Tw", "", "", "", ""]),
        ({"stop": "o.", "include_stop_str_in_output": True}, "Two. Three", [*"Two."]),
        ({"stop_token_ids": tiny.tokenizer().encode("o")}, "Two", [*"Tw", ""]),
        (THINK, "<think>So</think>\nSo", [""] * 4 + [*"\nSo", ""]),
        (THINK | {"include_reasoning": False}, "<think>So</think>So", [""] * 4 + [*"So", ""]),
        ({"tools": TOOLS}, f"<a{call('f', 'a')}", [*"<a"] + [""] * 43),
    ],
    ids=["plain", "stop", "stop kept", "stop token", "reasoning", "hidden reasoning", "tool"],
)
def test_rows_map_to_the_same_characters_whole_and_streamed(engine, options, reply, pieces):
    ask = partial(engine.chat, "Hi", seed=engine.script(reply), ignore_eos=False, max_tokens=80, **options)
    replies = together(partial(ask, stream=True), partial(ask, stream=False))
    assert [each.choices[0].pieces for each in replies] == [pieces] * 2


@pytest.mark.parametrize("stream", [True, False])
def test_an_echo_is_not_counted(engine, stream):
    options = {"stream": stream, "seed": engine.script("Hi!"), "ignore_eos": False, "return_token_ids": False}
    said = [*user("Hi"), {"role": "assistant", "content": "Hi"}]
    chat = engine.chat("", messages=said, echo=True, **options)
    completion = engine.complete("Hi", echo=True, **options)
    for (choice,) in chat.choices, completion.choices:
        assert (choice.text, [n for each in choice.signals for n in each["chars"]]) == ("HiHi!", [1, 1, 1, 0])
    alone = engine.post_completion("Hi", echo=True, max_tokens=0, **options)
    assert (events(alone)[0] if stream else alone.json())["choices"][0]["signal"]["chars"] == [0]


@pytest.mark.parametrize(("prompt", "first"), [("Why? <think>\n", True), ("<think>Hm</think>\n", None)])
def test_the_first_signal_says_if_the_prompt_has_opened_reasoning(engine, prompt, first):
    signals = engine.complete(prompt).choices[0].signals
    assert [each.get("in_reasoning") for each in signals] == [first] + [None] * (len(signals) - 1)


def test_score_counts_all_of_the_given_reply(engine):
    assert engine.score("Hi", "A</think> b<end>").choices[0].signals[0]["chars"] == [1, 8, 1, 1, 5, 0]


def test_the_handshake_says_how_long_ago_the_last_step_was(engine):
    start = time.monotonic()
    engine.chat("Hi")
    first, second = (engine.http.get(HANDSHAKE_PATH).json()["seconds_since_step"] for _ in range(2))
    assert 0 <= min(first, second) < max(first, second) < time.monotonic() - start
