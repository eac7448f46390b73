"""Several tokens a step. Drafts by n-gram run on the path of a GPU engine: bfloat16, compiled, the Triton scorer."""

import json
from functools import partial

import numpy as np
import pytest

from testing.vllm_plugin import tiny
from testing.vllm_plugin.harness import events, serve, together

pytestmark = pytest.mark.vllm_modes

DRAFTS = 3
DRAFTED, ACCEPTED = "spec_decode_num_draft_tokens_total", "spec_decode_num_accepted_tokens_total"


def speculation(**options):
    return "--speculative-config=" + json.dumps({"num_speculative_tokens": DRAFTS, **options})


def only(characters):
    """Held to a few tokens, a random model repeats itself, so that some drafts are right and some are wrong."""
    return {"allowed_token_ids": tiny.tokenizer().encode(characters)}


class TestNgramDraftsOnTheTransformersBackEnd:
    @pytest.fixture(scope="class")
    @staticmethod
    def engine(vllm_home):
        flags = [speculation(method="ngram", prompt_lookup_min=1, prompt_lookup_max=3), "--model-impl=transformers"]
        with serve(vllm_home, "llama", *flags, dtype="bfloat16", env={"FLINCH_SCORER": "triton"}) as engine:
            yield engine

    def test_it_is_compiled_and_scored_by_triton(self, engine):
        assert "taps layer 4 of TransformersForCausalLM" in engine.log
        assert (engine.folder / "scorer").read_text() == "TritonScorer"
        assert "Compiling a graph for" in engine.log

    def test_accepted_and_rejected_drafts_in_one_batch(self, engine):
        drafted, accepted = engine.metric(DRAFTED), engine.metric(ACCEPTED)
        ask = partial(engine.chat, max_tokens=20, temperature=1, seed=1, **only("ab"))
        replies = together(partial(ask, "abbaab"), partial(ask, "bababb", None), partial(ask, "aabbba", "rows", False))
        assert engine.metric(DRAFTED) - drafted > engine.metric(ACCEPTED) - accepted > 0
        assert any(min(step) > 1 for step in engine.steps(*replies)[2:])
        engine.assert_matches_transformers(replies[0], replies[2])

    @pytest.mark.parametrize("limit", [{"stop": ["aaa"]}, {"max_tokens": 3}], ids=["stop string", "length"])
    def test_rows_past_the_end_of_a_reply_are_dropped_with_their_tokens(self, engine, limit):
        reply = engine.chat("ab" + "a" * 8, **only("a"), **limit)
        assert engine.steps(reply)[1] == [DRAFTS + 1]
        assert reply.choices[0].tokens == tiny.tokenizer().encode("aaa")
        assert reply.choices[0].pieces == ["" if "stop" in limit else "a"] * 3
        engine.assert_matches_transformers(reply)

    def test_structured_output_is_measured_before_its_mask(self, engine):
        accepted = engine.metric(ACCEPTED)
        reply = engine.chat(
            "say xyzxyzxy", structured_outputs={"choice": ["xyzxyzxy"]}, ignore_eos=False, max_tokens=12
        )
        assert reply.choices[0].pieces == [*"xyzxyzxy", ""]
        assert engine.metric(ACCEPTED) > accepted
        engine.assert_matches_transformers(reply)

    def test_score(self, engine):
        accepted = engine.metric(ACCEPTED)
        reply = engine.score("one two three", "one two, one three")
        assert engine.metric(ACCEPTED) > accepted
        engine.assert_matches_transformers(reply)


class TestEagleDrafterAndHiddenReasoning:
    @pytest.fixture(scope="class")
    @staticmethod
    def engine(vllm_home):
        drafter = tiny.save_drafter(vllm_home / "drafter", layers=[1, 3, 5])
        flags = [speculation(method="eagle3", model=str(drafter)), "--reasoning-parser=deepseek_r1", "--enforce-eager"]
        with serve(vllm_home, "qwen3", *flags, "--stream-interval=3") as engine:
            yield engine

    def test_the_tapped_layer_lies_between_those_of_the_drafter(self, engine):
        reply = engine.chat("Draft", temperature=1, seed=1)
        assert engine.metric(DRAFTED) > 0
        engine.assert_matches_transformers(reply)

    def test_rows_of_swallowed_chunks_ride_on_the_next(self, engine):
        shown = engine.chat("Think", **only("abc")).choices[0]
        _role, last, _usage = events(engine.post("Think", stream=True, include_reasoning=False, **only("abc")))
        np.testing.assert_allclose(last["choices"][0]["signal"]["rows"], shown.rows, atol=engine.tolerance)

    @pytest.mark.parametrize("shown", [True, False], ids=["shown", "hidden"])
    @pytest.mark.parametrize("stream", [True, False])
    def test_answer_at_follows_each_choices_first_end_of_reasoning(self, engine, stream, shown):
        allowed = [*tiny.tokenizer().encode("ab"), tiny.THINK_END]
        ask = partial(engine.chat, "Think", n=4, temperature=2, seed=1, max_tokens=10, allowed_token_ids=allowed)
        known, reply = ask(stream=False), ask(stream=stream, include_reasoning=shown)
        expected = [choice.tokens.index(tiny.THINK_END) + 1 for choice in known.choices]
        assert len(set(expected)) > 1
        assert [choice.answer_at for choice in reply.choices] == expected
        for choice in reply.choices:
            assert choice.pieces == [""] * choice.answer_at + tiny.tokenizer().tokenize(choice.text)
        assert all(max(len(each["rows"]) for each in choice.signals) > 1 for choice in reply.choices)

    @pytest.mark.parametrize("stream", [True, False])
    @pytest.mark.parametrize(
        ("prompt", "tokens", "answer_at"),
        [("Think", 2, 1), ("Think", 1, None), ("<think></think>", 2, None), ("</think><think>", 2, 1)],
        ids=["no reasoning", "cut at the end of reasoning", "closed in the prompt", "opened again"],
    )
    def test_answer_at_names_a_row_that_follows_open_reasoning(self, engine, stream, prompt, tokens, answer_at):
        reply = engine.chat(prompt, stream=stream, max_tokens=tokens, allowed_token_ids=[tiny.THINK_END])
        assert reply.choices[0].answer_at == answer_at

    def test_score_gives_answer_at_and_a_completion_does_not(self, engine):
        assert engine.score("Think", "Hm</think>Yes").choices[0].answer_at == 3
        assert engine.complete("Think", max_tokens=2, allowed_token_ids=[tiny.THINK_END]).choices[0].answer_at is None
