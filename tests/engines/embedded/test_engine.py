import asyncio
from contextlib import contextmanager
from itertools import accumulate, pairwise

import httpx
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from tokenizers.normalizers import NFC

from flinch_core.errors import ApiError, FlinchError
from flinch_core.gating.gate import Gate, GateOptions
from flinch_core.gating.policy import Policy
from flinch_core.protocol.contract import COMPLETIONS_PATH, HANDSHAKE_PATH, ScoreRequest, decode_residuals
from flinch_engines.embedded.__main__ import create_app, load
from flinch_engines.embedded.launch import parser
from flinch_engines.embedded.sampling import Sampler
from flinch_engines.embedded.schema import EmbeddedChat, EmbeddedCompletion
from flinch_engines.embedded.sequence import Detokenizer
from flinch_engines.offsets import tokenize_reply
from testing.bundles import make_manifest
from testing.engines import reference
from testing.rows import row
from testing.servers import SMALL, wait_until
from testing.vllm_plugin.harness import events

LAYER = 2
STORY = " ".join(f"River {i} flows north." for i in range(60))  # longer than one step


@contextmanager
def embedded(model, *flags):
    flags = ["--model", model, "--served-model-name", "m", "--layer", str(LAYER), "--dtype", "float32", *flags]
    engine = load(parser().parse_args(flags))
    try:
        yield engine
    finally:
        engine.close()


def tiny(folder, family, **options):
    shape = {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 4, "head_dim": 16, "vocab_size": 49152}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2, "max_position_embeddings": 1024}
    config = transformers.AutoConfig.for_model(family, initializer_range=0.1, **shape, **heads, **options)
    torch.manual_seed(0)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(SMALL).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return tiny(tmp_path_factory.mktemp("llama"), "llama")


@pytest.fixture(scope="module")
def engine(model):
    with embedded(model, "--allow-residuals") as engine:
        yield engine


def user(text):
    return [{"role": "user", "content": text}]


def request(text="Hi", **options):
    fields = {"model": "m", "messages": user(text), "max_tokens": 12, "vllm_xargs": {"flinch": "rows"}}
    return EmbeddedChat.model_validate(fields | options)


def completion(prompt, **options):
    return EmbeddedCompletion.model_validate(
        {"model": "m", "prompt": prompt, "vllm_xargs": {"flinch": "rows"}} | options
    )


def run(*generators):
    async def drain(generator):
        return [event async for batch in generator for event in batch]

    async def together():
        return await asyncio.gather(*map(drain, generators))

    return asyncio.run(together())


def texts(engine, *requests):
    return [events[0]["choices"][0]["message"]["content"] for events in run(*map(engine.chat, requests))]


@pytest.mark.parametrize(
    ("family", "options"), [("llama", {}), ("qwen3", {}), ("gemma3_text", {"sliding_window": 16})], ids=str
)
def test_scored_rows_match_transformers_in_a_mixed_batch_and_from_a_shared_prefix(tmp_path, family, options):
    cases = [(user(text), "It flows north, then west.") for text in ("Hi", STORY, STORY + " Which way?")]
    with embedded(name := tiny(tmp_path, family, **options), "--allow-residuals") as engine:
        for _ in range(2):
            scored = run(*(engine.score(ScoreRequest(messages=m, reply=r, tap="residuals")) for m, r in cases))
            for (signal,), case in zip(scored, cases, strict=True):
                residuals, logprobs, entropies = reference.reference(name, *case)
                close = {"atol": 2e-3, "rtol": 1e-3}
                torch.testing.assert_close(torch.tensor(decode_residuals(signal)), residuals[LAYER], **close)
                torch.testing.assert_close(torch.tensor(signal["rows"]), torch.stack([logprobs, entropies], 1), **close)


@pytest.mark.parametrize("cache_tokens", ["4096", "480"], ids=["roomy", "preempting"])
@pytest.mark.parametrize("penalty", [1.0, 1.5])
def test_batched_greedy_replies_equal_those_of_generate(model, cache_tokens, penalty):
    plain, tokenizer = reference.load(model)
    prompts, expected = ["Hi", "Tell me a story.", STORY[:600], "Hi again", "Why?", STORY], []
    for prompt in prompts:
        inputs = tokenizer.apply_chat_template(user(prompt), add_generation_prompt=True, return_tensors="pt")
        tokens = plain.generate(**inputs, max_new_tokens=24, do_sample=False, repetition_penalty=penalty)
        expected.append(tokenizer.decode(tokens[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True))
    with embedded(model, "--cache-tokens", cache_tokens) as engine:
        requests = [request(prompt, max_tokens=24, temperature=0, repetition_penalty=penalty) for prompt in prompts]
        assert texts(engine, *requests) == [text.rstrip("\ufffd") for text in expected]


def test_a_stream_has_one_row_for_each_token_and_equals_the_whole_reply(engine):
    options = {"seed": 1, "n": 2}
    streamed = request(**options, stream=True, stream_options={"include_usage": True})
    (whole,), (*chunks, totals) = run(engine.chat(request(**options)), engine.chat(streamed))
    for choice in whole["choices"]:
        pieces = [chunk["choices"][0] for chunk in chunks if chunk["choices"][0]["index"] == choice["index"]]
        assert "".join(piece["delta"]["content"] for piece in pieces) == choice["message"]["content"]
        assert [len(piece["signal"]["rows"]) for piece in pieces] == [1] * len(choice["signal"]["rows"])
    assert whole["choices"][0]["message"] != whole["choices"][1]["message"]
    assert totals["usage"] == whole["usage"] and whole["usage"]["completion_tokens"] == 24


def test_a_completion_of_a_rendered_chat_is_that_chats_reply(engine, model):
    prompt = reference.load(model)[1].apply_chat_template(user("Hi"), add_generation_prompt=True, tokenize=False)
    (chat,), (raw,) = run(engine.chat(request(seed=1)), engine.complete(completion(prompt, seed=1, max_tokens=12)))
    (expected,), (choice,) = chat["choices"], raw["choices"]
    assert (raw["object"], raw["usage"]) == ("text_completion", chat["usage"])
    assert choice["text"] == expected["message"]["content"]
    torch.testing.assert_close(choice["signal"]["rows"], expected["signal"]["rows"], atol=1e-3, rtol=0)


def test_each_prompt_gets_its_own_choices_whole_and_streamed(engine, model):
    prompts, options = ["One", "A longer prompt than that"], {"n": 2, "seed": 1}
    lengths = [len(reference.load(model)[1].encode(prompt)) for prompt in prompts]
    streamed = completion(prompts, **options, stream=True, stream_options={"include_usage": True})
    asked = [completion(prompts, **options), streamed, completion(prompts[1], **options)]
    (whole,), (*chunks, totals), (alone,) = run(*map(engine.complete, asked))
    assert [choice["index"] for choice in whole["choices"]] == [0, 1, 2, 3]
    assert [choice["text"] for choice in whole["choices"][2:]] == [choice["text"] for choice in alone["choices"]]
    for index, choice in enumerate(whole["choices"]):
        pieces = [chunk["choices"][0] for chunk in chunks if chunk["choices"][0]["index"] == index]
        assert "".join(piece["text"] for piece in pieces) == choice["text"]
        assert [len(piece["signal"]["rows"]) for piece in pieces] == [1] * len(choice["signal"]["rows"])
        assert [piece["signal"].get("prompt_tokens") for piece in pieces] == [lengths[index // 2]] + [None] * 15
        assert choice["signal"]["prompt_tokens"] == lengths[index // 2]
    assert totals["usage"] == whole["usage"]
    assert (whole["usage"]["prompt_tokens"], whole["usage"]["completion_tokens"]) == (sum(lengths), 64)


def post_completion(engine, **options):
    async def post():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(create_app(engine))) as client:
            return await client.post(f"http://engine{COMPLETIONS_PATH}", json={"model": "m", "prompt": "Hi"} | options)

    return asyncio.run(post())


def test_a_stream_counts_its_tokens_as_it_goes_if_asked(engine):
    options = {"include_usage": True, "continuous_usage_stats": True}
    reply = post_completion(engine, max_tokens=3, ignore_eos=True, stream=True, stream_options=options)
    assert [event["usage"]["completion_tokens"] for event in events(reply)] == [1, 2, 3, 3]


def test_a_completion_has_a_signal_only_if_it_asks(engine):
    neutral = {"echo": False, "best_of": 1, "logprobs": None, "max_tokens": 2}
    assert "signal" not in post_completion(engine, **neutral).json()["choices"][0]
    tapped = post_completion(engine, **neutral, vllm_xargs={"flinch": "residuals"}).json()["choices"][0]
    assert decode_residuals(tapped["signal"]).shape == (2, 64)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"echo": True}, "echo: the embedded engine"),
        ({"logprobs": 0}, "logprobs: the embedded engine"),
        ({"prompt": [1, 2]}, "token ids"),
        ({"prompt": [[1, 2]]}, "token ids"),
        ({"prompt": []}, "prompt: "),
        ({"prompt": ["Hi", ""]}, "empty"),
        ({"prompt": ["Hi", STORY], "max_tokens": 900}, "context of 1024"),
    ],
)
def test_a_completion_that_it_cannot_do_is_a_400_that_says_so(engine, options, words):
    response = post_completion(engine, **options)
    assert response.status_code == 400
    assert words in response.json()["error"]["message"]


def test_sampling_parameters_take_effect(engine):
    narrowed = [request(temperature=0), request(top_k=1), request(top_p=1e-6), request(min_p=1)]
    greedy, *others = texts(engine, *narrowed)
    assert others == [greedy] * 3
    first, again, second = texts(engine, request(seed=1), request(seed=1), request(seed=2))
    assert greedy != first == again != second
    repeating = texts(engine, request(temperature=0, presence_penalty=-2), request(temperature=0, frequency_penalty=-2))
    assert greedy not in repeating


def test_a_stop_string_is_cut_even_across_tokens(model):
    tokenizer = reference.load(model)[1]
    detokenizer, sent = Detokenizer(tokenizer, ["wo thr", "never"]), []
    for token in tokenizer.encode("😀 one two three four"):
        text, _, stopped = detokenizer.step(token, last=False)
        sent.append(text)
        if stopped:
            break
    assert "".join(sent) == "😀 one t"


def cut(text, chars):
    return [text[start:end] for start, end in pairwise(accumulate(chars, initial=0))]


@pytest.mark.parametrize(
    ("stop", "pieces"),
    [
        (None, ["One", "", " 😀", "", "", "", " 漢", " two", " three", ""]),
        (["never said at all"], ["One", "", " 😀", "", "", "", " 漢", " two", " three", ""]),
        (["wo thr"], ["One", "", " 😀", "", "", "", " 漢", " t", ""]),
    ],
)
def test_rows_map_to_the_same_characters_whole_and_streamed(engine, model, monkeypatch, stop, pieces):
    said = reference.load(model)[1].encode("One 😀<|im_start|> 漢 two three<|im_end|>")
    monkeypatch.setattr(Sampler, "__call__", lambda _, logits, tokens, prompt: said[len(tokens) - prompt])
    (whole,), chunks = run(engine.chat(request(stop=stop)), engine.chat(request(stop=stop, stream=True)))
    (choice,), parts = whole["choices"], [chunk["choices"][0] for chunk in chunks]
    assert cut(choice["message"]["content"], choice["signal"]["chars"]) == pieces
    streamed = "".join(part["delta"]["content"] for part in parts)
    assert cut(streamed, [count for part in parts for count in part["signal"]["chars"]]) == pieces


@given(st.text("ab \n\t😀漢字é\u0301\u200d", max_size=12))
def test_a_given_reply_is_counted_as_if_it_were_generated(model, reply):
    tokenizer = reference.load(model)[1]
    tokens, chars = tokenize_reply(tokenizer, reply)
    detokenizer = Detokenizer(tokenizer, [])
    assert chars == [detokenizer.step(token, last=False)[1] for token in tokens]


def test_a_reply_that_the_tokenizer_normalises_keeps_its_own_length(model):
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    tokenizer.backend_tokenizer.normalizer = NFC()
    reply = "cafe\u0301 au lait"
    tokens, chars = tokenize_reply(tokenizer, reply)
    assert len(tokenizer.decode(tokens[:-1])) < sum(chars) == len(reply)
    assert cut(reply, chars)[-3:] == [" la", "it", ""]


@pytest.mark.parametrize("reply", ["", " One 😀<|im_start|>\n\n漢 "])
def test_score_counts_all_of_the_given_reply(engine, reply):
    ((signal,),) = run(engine.score(ScoreRequest(messages=user("Hi"), reply=reply)))
    assert (len(signal["chars"]), sum(signal["chars"]), signal["chars"][-1]) == (len(signal["rows"]), len(reply), 0)


@pytest.mark.parametrize(("prompt", "first"), [("Why? <think>\n", True), ("<think>Hm</think>\n", None)])
def test_the_first_signal_says_if_the_prompt_has_opened_reasoning(engine, prompt, first):
    (chunks,) = run(engine.complete(completion(prompt, max_tokens=2, stream=True)))
    assert [chunk["choices"][0]["signal"].get("in_reasoning") for chunk in chunks] == [first, None]


def test_a_client_that_leaves_frees_its_place(engine):
    async def leave():
        events = engine.chat(request(stream=True, max_tokens=900))
        await anext(events)
        (sequence,) = engine._scheduler._live
        await events.aclose()
        wait_until(lambda: not engine._scheduler._live)
        return sequence.emitted

    assert asyncio.run(leave()) < 900


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"logprobs": True}, "logprobs: the embedded engine"),
        ({"tools": [{"type": "function"}], "tool_choice": "required"}, "tool_choice: the embedded engine"),
        ({"response_format": {"type": "json_object"}}, "response_format: the embedded engine"),
        ({"messages": user([{"type": "image_url"}])}, "only text"),
        ({"messages": user("") * 1025}, "1025 messages"),
        ({"max_tokens": 1020}, "context of 1024"),
        ({"messages": user("x" * 10**6)}, "context of 1024"),
    ],
)
def test_what_it_cannot_do_is_a_400_that_says_so(engine, options, words):
    with pytest.raises(ApiError, match=words) as error:
        texts(engine, request(**options))
    assert error.value.status == 400


def test_defaults_that_ask_for_nothing_are_accepted(engine):
    neutral = request(seed=1, logprobs=False, tools=[], response_format={"type": "text"})
    offered = request(seed=1, tools=[{"type": "function"}], min_tokens=0, include_reasoning=True, session_id="a")
    assert texts(engine, neutral, offered) == texts(engine, request(seed=1)) * 2


def test_switches_for_reasoning_reach_the_template(engine, monkeypatch):
    template = "Hi{% if enable_thinking %} <think>{% endif %}"
    monkeypatch.setattr(engine._model.tokenizer, "chat_template", template)
    off = {"chat_template_kwargs": {"enable_thinking": False}}
    asked = [{}, {"chat_template_kwargs": {"enable_thinking": True}}, {"reasoning_effort": "low"}]
    replies = run(*(engine.chat(request(max_tokens=1, **options)) for options in [*asked, asked[2] | off]))
    assert [reply["choices"][0]["signal"].get("in_reasoning") for (reply,) in replies] == [None, True, True, None]


@pytest.mark.parametrize(("ignore_eos", "tokens"), [(False, 1), (True, 12)])
def test_a_reply_can_run_past_the_end_of_its_turn(engine, monkeypatch, ignore_eos, tokens):
    monkeypatch.setattr(Sampler, "__call__", lambda *_: engine._model.tokenizer.eos_token_id)
    ((reply,),) = run(engine.chat(request(ignore_eos=ignore_eos)))
    assert reply["usage"]["completion_tokens"] == tokens


def test_residuals_need_the_operators_leave(model):
    with embedded(model) as engine, pytest.raises(ApiError, match="--allow-residuals"):
        texts(engine, request(vllm_xargs={"flinch": "residuals"}))


def test_a_model_that_it_would_get_wrong_is_refused_at_start(tmp_path):
    with pytest.raises(FlinchError, match="soft-capped"), embedded(tiny(tmp_path, "gemma2")):
        pass


def test_a_key_covers_every_route_but_the_health_check(model):
    async def statuses(app, key):
        headers = {"authorization": f"Bearer {key}"} if key else {}
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://e", headers=headers) as http:
            posts = [route.path for route in app.routes if "POST" in route.methods]
            return {(await http.post(path, json={})).status_code for path in posts}, await http.get(HANDSHAKE_PATH)

    with embedded(model, "--api-key", "right") as engine:
        for key, status in (None, 401), ("wrong", 401), ("right", 400):
            found, handshake = asyncio.run(statuses(create_app(engine), key))
            assert found == {status} and handshake.is_success and "right" not in handshake.text


@pytest.fixture(scope="module")
def thinker(model):
    with embedded(model, "--reasoning-parser", "qwen3") as engine:
        yield engine


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("stop", [None, ["never said"]])
@pytest.mark.parametrize(
    ("opening", "said", "reasoning", "content"),
    [
        ("", "<think>Hm, so</think> Paris it is", "Hm, so", " Paris it is"),
        ("<think>", "Hm, so</think> Paris it is", "Hm, so", " Paris it is"),
        ("", "<think>Hm, so </", "Hm, so </", ""),
        ("", "Paris it is", "", "Paris it is"),
    ],
)
def test_reasoning_is_kept_out_of_the_content(thinker, monkeypatch, stream, stop, opening, said, reasoning, content):
    tokenizer = thinker._model.tokenizer
    script = iter(tokens := tokenizer.encode(said))
    monkeypatch.setattr(tokenizer, "chat_template", f"Hi {opening}")
    monkeypatch.setattr(Sampler, "__call__", lambda *_: next(script))
    (chunks,) = run(thinker.chat(request(stream=stream, stop=stop, max_tokens=len(tokens))))
    choices = [chunk["choices"][0] for chunk in chunks]
    bodies, signals = [choice["delta" if stream else "message"] for choice in choices], [c["signal"] for c in choices]
    assert ["".join(body.get(part) or "" for body in bodies) for part in ("reasoning", "content")] == [
        reasoning,
        content,
    ]
    starts = [signal["answer_at"] for signal in signals if "answer_at" in signal]
    assert [tokenizer.decode(tokens[start:]) for start in starts] == ([content] if reasoning and content else [])
    assert sum(count for signal in signals for count in signal["chars"]) == len(content)

    gate = Gate({"b": make_manifest()}, GateOptions("general", Policy()))
    for chunk, signal in zip(chunks, signals, strict=True):
        gate.feed(chunk, signal | {"bundle": "b", "rows": [row(confidence=0.99)] * len(signal["rows"])})
    assert gate.verdict().reason == ("unverified" if reasoning else "confident")
