"""Several workers, and LoRA adapters."""

from functools import partial

import pytest

from testing.vllm_plugin import tiny
from testing.vllm_plugin.harness import serve, together

pytestmark = pytest.mark.vllm_modes

MASKED = range(1, 60)


class TestTensorAndPipelineParallelism:
    @pytest.fixture(scope="class")
    @staticmethod
    def engine(vllm_home):
        """Layer 2 of 6 is in the first stage, so it must be relayed to the last, which samples."""
        flags = ["--tensor-parallel-size=2", "--pipeline-parallel-size=2", "--enforce-eager"]
        flags += ["--masked-token-ids", *map(str, MASKED)]
        with serve(vllm_home, "qwen3", *flags, layer=2) as engine:
            yield engine

    def test_both_ranks_of_the_last_stage_tap(self, engine):
        tapping = [line for line in engine.log.splitlines() if "Flinch taps layer 2" in line]
        assert sorted(line.split()[0] for line in tapping) == ["(Worker_PP1_TP0", "(Worker_PP1_TP1"]

    def test_concurrent_replies_and_score(self, engine):
        ask = partial(engine.chat, temperature=1, seed=1)
        replies = together(partial(ask, "Long " * 60), partial(ask, "Short", "rows"), partial(engine.score, "Hi", "Yo"))
        engine.assert_matches_transformers(*replies)

    def test_masked_token_ids_do_not_reach_the_rows(self, engine):
        reply = engine.chat("Masked", temperature=1, seed=1)
        assert not set(reply.choices[0].tokens) & set(MASKED)
        engine.assert_matches_transformers(reply)


class TestDataParallelismAndAdapters:
    @pytest.fixture(scope="class")
    @staticmethod
    def engine(vllm_home):
        """vLLM applies an adapter by default to each message that has a part of the type that it is named after."""
        adapter = tiny.save_adapter(vllm_home / "adapter")
        flags = ["--data-parallel-size=2", "--api-server-count=1", "--enforce-eager", "--enable-lora"]
        flags += ["--no-async-scheduling", "--lora-modules", f"tuned={adapter}", f"text={adapter}"]
        with serve(vllm_home, "qwen3", *flags) as engine:
            yield engine

    def test_scheduling_is_synchronous(self, engine):
        assert engine.log.count("ride on Scheduler") == 2

    @pytest.mark.parametrize("rank", ["0", "1"])
    def test_each_engine_gives_rows(self, engine, rank):
        served = partial(engine.metric, "generation_tokens_total", f'engine="{rank}"')
        before = served()
        engine.http.headers["X-data-parallel-rank"] = rank
        engine.assert_matches_transformers(engine.chat("Replica", temperature=1, seed=1))
        assert served() == before + 8

    @pytest.mark.parametrize(
        ("name", "options"),
        [
            ("tuned", {"model": "tuned"}),
            ("text", {"messages": [{"role": "user", "content": [{"type": "text", "text": "Hi"}]}]}),
        ],
        ids=["by name", "by default"],
    )
    def test_an_adapter_is_refused_only_with_the_tap(self, engine, name, options):
        for response in engine.post("Hi", **options), engine.post_score("Hi", "Hello", **options):
            assert response.status_code == 400
            assert f"LoRA adapter {name!r}" in response.json()["error"]["message"]
        adapted, base = engine.chat("Hi", None, **options).choices[0], engine.chat("Hi", None).choices[0]
        assert adapted.prompt == base.prompt
        assert adapted.tokens != base.tokens

    def test_a_completion_is_refused_only_with_an_adapter_that_it_names(self, engine):
        response = engine.post_completion("Hi", model="tuned")
        assert response.status_code == 400
        assert "LoRA adapter 'tuned'" in response.json()["error"]["message"]
        assert engine.post_completion("Hi", tap=None, model="tuned", max_tokens=1).status_code == 200
        engine.assert_matches_transformers(engine.complete("Hi", max_tokens=2))
