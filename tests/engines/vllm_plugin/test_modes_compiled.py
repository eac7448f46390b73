"""vLLM's own Qwen3, compiled, under asynchronous scheduling; then the same model restarted on its compile cache."""

import json
import re
from functools import partial
from importlib.metadata import version

import numpy as np
import pytest

from flinch_core.protocol.contract import CHAT_PATH, COMPLETIONS_PATH, HANDSHAKE_PATH, SCORE_PATH, Handshake, ModelFacts
from testing.vllm_plugin import tiny
from testing.vllm_plugin.harness import MODEL, events, serve, together, wait_until

pytestmark = pytest.mark.vllm_modes

CHUNK, CONTEXT = 48, 256
CRAMPED = [f"--max-num-batched-tokens={CHUNK}", f"--max-model-len={CONTEXT}", "--num-gpu-blocks-override=11"]
COMPILED, LOADED = "Compiling a graph for", "Directly load AOT compilation"


def text_of(tokens, seed):
    """A message whose prompt has this many tokens, and shares no prefix with another seed's."""
    return "".join(np.random.default_rng(seed).choice(list("abcdefghijklmnop "), tokens - tiny.TEMPLATE_TOKENS))


def graphs(home):
    return set((home / "cache" / "torch_compile_cache" / "torch_aot_compile").glob("*"))


@pytest.fixture(scope="class")
def engine(vllm_home):
    with serve(vllm_home, "qwen3", *CRAMPED) as engine:
        yield engine


@pytest.fixture(scope="class")
def compiled_home(vllm_home):
    if not graphs(vllm_home):
        with serve(vllm_home, "qwen3", *CRAMPED):
            pass
    return vllm_home


class TestOneEngine:
    def test_it_is_native_compiled_and_asynchronous(self, engine):
        assert "taps layer 4 of Qwen3ForCausalLM" in engine.log
        assert COMPILED in engine.log
        assert "ride on AsyncScheduler" in engine.log

    def test_the_handshake_names_what_the_workers_loaded(self, engine, vllm_home):
        (engine.bundle.folder / "bundle.json").write_text("changed on disk since")
        assert Handshake.model_validate_json(engine.http.get(HANDSHAKE_PATH).content) == Handshake(
            engine="vllm",
            model=MODEL,
            fingerprint=tiny.fingerprint("qwen3"),
            layer=4,
            serves_residuals=True,
            bundle=engine.bundle.hash,
            manifest=engine.bundle.manifest,
            takes_date=True,
            stops_at_harm=True,
            facts=ModelFacts(root=str(vllm_home / "qwen3"), max_model_len=CONTEXT, vllm_version=version("vllm")),
        )

    def test_a_batch_that_mixes_prefill_decode_and_tap_modes(self, engine):
        asked = [(10, "residuals", True), (60, "rows", True), (20, None, True), (55, "residuals", False)]
        replies = together(
            *(
                partial(engine.chat, text_of(length, length), tap, stream, max_tokens=20, temperature=1, top_k=20)
                for length, tap, stream in asked
            )
        )
        steps = engine.steps(*replies)
        assert any(all(step) for step in steps)
        assert any(1 in step and max(step) > 1 for step in steps)
        assert "residuals" not in replies[1].choices[0].signals[0]
        engine.assert_matches_transformers(replies[0], replies[1], replies[3])

    @pytest.mark.parametrize("chunks", [[CHUNK - 1], [CHUNK], [CHUNK, 1], [CHUNK, CHUNK], [CHUNK, CHUNK, 1]], ids=str)
    def test_a_prompt_that_ends_at_a_chunk_boundary(self, engine, chunks):
        reply = engine.chat(text_of(sum(chunks), sum(chunks)), max_tokens=4)
        assert [count for (count,) in engine.steps(reply)] == [*chunks, 1, 1, 1]
        engine.assert_matches_transformers(reply)

    def test_a_prefix_cache_hit(self, engine):
        miss, hit = (engine.chat(text_of(97, 1), max_tokens=4) for _ in range(2))
        assert [reply.usage["prompt_tokens_details"]["cached_tokens"] for reply in (miss, hit)] == [0, 96]
        engine.assert_matches_transformers(miss, hit)

    def test_preemption(self, engine):
        before = engine.metric("num_preemptions_total")
        replies = together(
            *(partial(engine.chat, text_of(60, 200 + n), max_tokens=60, temperature=1, seed=n) for n in range(3))
        )
        assert engine.metric("num_preemptions_total") > before
        engine.assert_matches_transformers(*replies)

    def test_preemption_of_one_requests_choices(self, engine):
        before = engine.metric("num_preemptions_total")
        reply = engine.chat(text_of(60, 300), n=4, max_tokens=40, temperature=1, seed=1)
        assert engine.metric("num_preemptions_total") > before
        assert len({tuple(choice.tokens) for choice in reply.choices}) == 4
        engine.assert_matches_transformers(reply)

    def test_a_request_id_that_is_used_again(self, engine):
        """At the same time and afterwards, with another prompt and another tap mode."""
        ask = partial(engine.chat, request_id="again", max_tokens=6, temperature=1)
        first, untapped, second = together(
            partial(ask, "One", seed=1), partial(ask, "Two", None, seed=2), partial(ask, "Three", "rows", seed=3)
        )
        later = ask("Four", seed=4, stream=False)
        assert first.id == untapped.id == second.id == later.id
        engine.assert_matches_transformers(first, second, later)

    @pytest.mark.parametrize("stream", [True, False])
    def test_several_choices(self, engine, stream):
        reply = engine.chat("Pick", stream=stream, n=3, temperature=1.3, seed=1)
        assert len({tuple(choice.tokens) for choice in reply.choices}) == 3
        engine.assert_matches_transformers(reply)

    @pytest.mark.parametrize("stream", [True, False])
    def test_a_stop_string(self, engine, stream):
        ask = partial(engine.chat, "Stop", stream=stream, max_tokens=14, temperature=1, seed=2)
        (unstopped,) = ask().choices
        reply = ask(stop=[unstopped.text[6:9]])
        assert (reply.choices[0].finish, reply.choices[0].text) == ("stop", unstopped.text[:6])
        engine.assert_matches_transformers(reply)

    def test_the_end_of_turn_token_has_a_row(self, engine):
        reply = engine.chat("End", ignore_eos=False, min_tokens=3, logit_bias={tiny.EOS: 100})
        assert (reply.choices[0].finish, reply.choices[0].tokens[3:]) == ("stop", [tiny.EOS])
        engine.assert_matches_transformers(reply)

    def test_structured_output_is_measured_before_its_mask(self, engine):
        reply = engine.chat("Grammar", structured_outputs={"choice": ["forced"]}, ignore_eos=False)
        assert reply.choices[0].text == "forced"
        assert reply.choices[0].rows[:, -2].max() < -1  # after the mask, a forced token is certain
        engine.assert_matches_transformers(reply)

    def test_penalties_and_filters_do_not_reach_the_rows(self, engine):
        options = {"temperature": 0.3, "top_p": 0.5, "min_p": 0.1, "repetition_penalty": 1.8, "presence_penalty": 2}
        reply = engine.chat("Filter", **options)
        assert reply.choices[0].tokens != engine.chat("Filter").choices[0].tokens
        engine.assert_matches_transformers(reply)

    def test_an_echo_takes_no_rows(self, engine):
        messages = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Echoed"}]
        reply = engine.chat("", messages=messages, echo=True)
        assert reply.choices[0].text.startswith("Echoed")
        engine.assert_matches_transformers(reply)

    def test_an_untapped_request_gets_the_same_tokens_and_no_signal(self, engine):
        tapped, untapped = (engine.chat("Same", tap, temperature=1, seed=3).choices[0] for tap in ("rows", None))
        assert (untapped.tokens, untapped.signals) == (tapped.tokens, [])

    @pytest.mark.parametrize("reply", ["A given reply.", "", "an <end> inside"])
    def test_score_gives_the_rows_of_a_given_reply(self, engine, reply):
        engine.assert_matches_transformers(engine.score("Score this", reply))

    def test_score_fills_the_context_and_no_more(self, engine):
        text = text_of(CONTEXT - 6, 4)
        engine.assert_matches_transformers(engine.score(text, "12345"))
        response = engine.post_score(text, "123456")
        assert (response.status_code, response.json()["error"]["param"]) == (400, "reply")

    @pytest.mark.parametrize(
        ("change", "status", "named"),
        [
            ({"tap": "everything"}, 400, "tap"),
            ({"messages": []}, 400, "messages"),
            ({"messages": [{"content": "no role"}]}, 400, "messages"),
            ({"messages": [{"role": "user", "content": "x" * CONTEXT}]}, 400, "context"),
            ({"stream": True}, 400, "stream"),
            ({"model": "another"}, 404, "another"),
        ],
    )
    def test_score_names_what_is_wrong_with_a_request(self, engine, change, status, named):
        response = engine.post_score("Hi", "Hello", **change)
        assert response.status_code == status
        assert named in response.json()["error"]["message"]

    def test_score_refuses_a_body_that_is_not_json(self, engine):
        assert engine.http.post(SCORE_PATH, content=b"{").status_code == 400

    @pytest.mark.parametrize("stream", [True, False])
    @pytest.mark.parametrize(
        ("options", "param"),
        [
            ({"tap": "everything"}, "vllm_xargs.flinch"),
            ({"tap": ["rows"]}, "vllm_xargs.flinch"),
            ({"vllm_xargs": {"flinch": 0}}, "vllm_xargs.flinch"),
        ],
    )
    def test_an_unknown_tap_mode_is_a_400(self, engine, stream, options, param):
        response = engine.post("Hi", stream=stream, **options)
        assert (response.status_code, response.json()["error"]["param"]) == (400, param)

    def test_beam_search_is_refused_only_with_the_tap(self, engine):
        response = engine.post("Hi", use_beam_search=True, max_tokens=2)
        assert (response.status_code, response.json()["error"]["param"]) == (400, "use_beam_search")
        assert engine.post("Hi", tap=None, use_beam_search=True, max_tokens=2).status_code == 200

    @pytest.mark.parametrize("mode", ["residuals", ["not", "hashable"]], ids=str)
    def test_the_tap_argument_on_another_route_does_no_harm(self, engine, mode):
        body = {"model": MODEL, "input": "Hi", "max_output_tokens": 2, "vllm_xargs": {"flinch": mode}}
        response = engine.http.post("/v1/responses", json=body)
        assert response.status_code == 200
        assert "signal" not in response.text

    def test_without_a_reasoning_parser_there_is_no_answer_at(self, engine):
        (choice,) = engine.chat("Think", max_tokens=3, allowed_token_ids=[tiny.THINK_END]).choices
        assert (choice.tokens, choice.answer_at) == ([tiny.THINK_END] * 3, None)

    @pytest.mark.parametrize("stream", [True, False])
    @pytest.mark.parametrize("as_ids", [False, True], ids=["text", "token ids"])
    def test_completions_of_several_prompts_with_several_choices(self, engine, stream, as_ids):
        texts = ["One", "A longer one"]
        ids = [tiny.tokenizer().encode(text) for text in texts]
        reply = engine.complete(ids if as_ids else texts, stream=stream, n=2, temperature=1.3, seed=1, max_tokens=4)
        assert [choice.prompt for choice in reply.choices] == [ids[0], ids[0], ids[1], ids[1]]
        assert len({tuple(choice.tokens) for choice in reply.choices}) == 4
        engine.assert_matches_transformers(reply)

    def test_completion_frames_that_vllm_renders_from_a_template(self, engine):
        """Without token ids, vLLM builds no object for a chunk. The id imitates the place where the signal goes."""
        ask = partial(engine.complete, ["One", "Another"], max_tokens=4)
        shown, plain = ask(), ask(return_token_ids=False, request_id='"choices":[{"index":1,')
        for known, choice in zip(shown.choices, plain.choices, strict=True):
            assert choice.text == known.text
            choice.prompt, choice.tokens = known.prompt, known.tokens
        engine.assert_matches_transformers(plain)

    @pytest.mark.parametrize("stream", [True, False])
    @pytest.mark.parametrize("max_tokens", [0, 2])
    def test_an_echoed_prompt_comes_with_the_first_row(self, engine, stream, max_tokens):
        prompts = ["One", text_of(2 * CHUNK, 5)]
        options = {"echo": True, "logprobs": 1, "return_token_ids": False, "max_tokens": max_tokens}
        response = engine.post_completion(prompts, stream=stream, **options)
        parts = [part for chunk in (events(response) if stream else [response.json()]) for part in chunk["choices"]]
        for index, known in enumerate(engine.complete(prompts, max_tokens=max(max_tokens, 1)).choices):
            own = [part for part in parts if part["index"] == index]
            assert own[0]["text"].startswith(prompts[index])
            assert own[0]["signal"]["prompt_tokens"] == len(prompts[index])
            np.testing.assert_allclose([row for part in own for row in part["signal"]["rows"]], known.rows, atol=2e-3)

    @pytest.mark.parametrize("stream", [True, False])
    def test_an_untapped_completion_gets_the_same_tokens_and_no_signal(self, engine, stream):
        tapped, untapped = (engine.complete("Same", tap, stream, max_tokens=3).choices[0] for tap in ("rows", None))
        assert (untapped.tokens, untapped.signals) == (tapped.tokens, [])

    @pytest.mark.parametrize(
        ("options", "status", "param"),
        [
            ({"tap": "everything", "stream": True}, 400, "vllm_xargs.flinch"),
            ({"use_beam_search": True}, 400, "use_beam_search"),
            ({"model": "another"}, 404, "model"),
        ],
    )
    def test_a_completion_that_cannot_be_tapped(self, engine, options, status, param):
        response = engine.post_completion("Hi", **options)
        assert (response.status_code, response.json()["error"]["param"]) == (status, param)

    @pytest.mark.parametrize("stream", [True, False])
    def test_a_fault_in_the_tap_fails_a_completion_before_its_echo(self, engine, stream):
        engine.spoil_next_step("raise")
        response = engine.post_completion("Echoed", stream=stream, echo=True, return_token_ids=False, max_tokens=1)
        (only,) = events(response) if stream else [response.json()]
        assert only["error"]["code"] == 500

    def test_a_client_that_leaves_ends_every_prompt_of_a_completion(self, engine):
        body = engine.body("", prompt=["A", "B"], stream=True, max_tokens=150)
        with engine.http.stream("POST", COMPLETIONS_PATH, json=body) as response:
            assert any('"signal"' in line for line in response.iter_lines())
        wait_until(lambda: engine.metric("num_requests_running") == engine.metric("kv_cache_usage_perc") == 0)
        assert (engine.folder / "steps.jsonl").read_text().count(body["request_id"]) < 150

    def test_an_aborted_request_leaves_no_state(self, engine):
        body = engine.body("Go on", stream=True, max_tokens=240)
        with engine.http.stream("POST", CHAT_PATH, json=body) as response:
            assert any('"signal"' in line for line in response.iter_lines())
        wait_until(lambda: engine.metric("num_requests_running") == engine.metric("kv_cache_usage_perc") == 0)
        assert (engine.folder / "steps.jsonl").read_text().count(body["request_id"]) < 240

        # These take every slot, the aborted request's too. Were one still marked as tapped, the scorer would run.
        engine.spoil_next_step("raise")
        reply = engine.chat("Next", tap=None, n=8, temperature=1, max_tokens=16)
        assert [8] in engine.steps(reply)
        (engine.folder / "fault").unlink()

    def test_a_fault_in_the_tap_fails_a_whole_reply_but_not_the_engine(self, engine):
        engine.spoil_next_step("raise")
        response = engine.post("Hi")
        assert response.status_code == 500
        assert "7 rows for 8 tokens" in response.json()["error"]["message"]
        assert "a fault that the test asked for" in engine.log
        engine.assert_matches_transformers(engine.chat("Hi"))

    def test_a_fault_in_the_tap_ends_a_stream(self, engine):
        with engine.http.stream("POST", CHAT_PATH, json=engine.body("A", stream=True, max_tokens=240)) as response:
            lines = response.iter_lines()
            assert any('"signal"' in line for line in lines)
            engine.spoil_next_step("raise")
            *before, last = [json.loads(line[6:]) for line in lines if line.startswith("data: {")]
        assert last["error"]["code"] == 500
        assert all(len(c["signal"]["rows"]) == len(c["token_ids"]) for chunk in before for c in chunk["choices"])

    def test_a_fault_in_the_tap_spares_an_untapped_request_in_the_same_step(self, engine):
        untapped = engine.body("B", None, stream=True, max_tokens=60)
        with engine.http.stream("POST", CHAT_PATH, json=untapped) as response:
            lines = response.iter_lines()
            next(lines)
            engine.spoil_next_step("raise")
            assert engine.post("C", max_tokens=1, request_id="spoiled").status_code == 500
            assert '"finish_reason":"length"' in "".join(lines)
        (step,) = [line for line in (engine.folder / "steps.jsonl").read_text().splitlines() if "spoiled" in line]
        assert untapped["request_id"] in step

    def test_a_fault_in_the_tap_fails_score(self, engine):
        engine.spoil_next_step("raise")
        assert engine.post_score("Hi", "Hello").status_code == 500

    @pytest.mark.parametrize("stream", [True, False])
    def test_a_value_that_is_not_finite_travels_as_null(self, engine, stream):
        engine.spoil_next_step("nan")
        first = engine.chat("Hi", stream=stream).choices[0].signals[0]["rows"][0]
        assert first[:2] == [None, None]
        assert None not in first[2:]


class TestRestartWithAnotherLayerAndNoBundle:
    def test_it_compiles_again_and_gives_two_columns(self, compiled_home):
        before = graphs(compiled_home)
        with serve(compiled_home, "qwen3", *CRAMPED, layer=2, seed=None) as engine:
            assert LOADED not in engine.log
            assert len(graphs(compiled_home) - before) == 1
            handshake = engine.http.get(HANDSHAKE_PATH).json()
            assert (handshake["layer"], handshake["bundle"], handshake["manifest"]) == (2, None, None)
            reply = engine.chat("Another layer", temperature=1, seed=1)
            assert reply.choices[0].rows.shape == (8, 2)
            engine.assert_matches_transformers(reply, engine.score("Hi", "Hello"))


class TestRestartWithAnotherBundleAndSeveralApiServers:
    @pytest.fixture(scope="class")
    @staticmethod
    def engine(compiled_home):
        flags = ["--api-server-count=2", "--enable-log-requests", "--stream-interval=3"]
        with serve(compiled_home, "qwen3", *CRAMPED, *flags, seed=1, residuals=False) as engine:
            wait_until(lambda: engine.log.count("Application startup complete") == 2)
            yield engine

    def test_a_new_bundle_costs_no_compilation(self, engine):
        assert LOADED in engine.log
        assert COMPILED not in engine.log
        engine.assert_matches_transformers(engine.chat("A new bundle"))

    def test_each_api_server_gives_the_signal(self, engine):
        for _ in range(50):  # the kernel chooses which server accepts a connection
            engine.assert_matches_transformers(*together(*[partial(engine.chat, "Hi", max_tokens=2)] * 4))
            if len(servers := set(re.findall(r"(ApiServer_\d).*Received request", engine.log))) == 2:
                break
        assert len(servers) == 2

    @pytest.mark.parametrize("route", ["chat", "complete"])
    def test_several_tokens_in_a_chunk(self, engine, route):
        reply = getattr(engine, route)("Interval", max_tokens=11, temperature=1, seed=1)
        assert max(len(each["rows"]) for each in reply.choices[0].signals) >= 3
        engine.assert_matches_transformers(reply)

    def test_residuals_are_forbidden(self, engine):
        assert engine.http.get(HANDSHAKE_PATH).json()["serves_residuals"] is False
        assert engine.post("Hi", tap="residuals").status_code == 403
        assert engine.post("Hi", tap="residuals", stream=True).status_code == 403
        assert engine.post_completion("Hi", tap="residuals").status_code == 403
        assert engine.post_score("Hi", "Hello", tap="residuals").status_code == 403
