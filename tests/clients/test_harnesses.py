"""lm-eval, guidellm and `vllm bench serve`, on official vLLM with a real model."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from flinch_core.gating.policy import Notices
from testing.engines import vllm_cpu
from testing.servers import SMALL, running

QUESTIONS = [{"question": "The capital of Norway is", "choices": ["Oslo", "a small town in Peru"], "answer": 0}]
CHOOSING = {"output_type": "multiple_choice", "doc_to_choice": "choices", "doc_to_target": "answer"}

pytestmark = pytest.mark.clients


def judged(gateway):
    return gateway.metric("flinch_responses_total", model=SMALL)


def writing(domain):
    options = {"max_gen_toks": 3, "until": ["Question"], "model": f"{SMALL}@{domain}"}
    return {"output_type": "generate_until", "doc_to_target": "{{choices[0]}}", "generation_kwargs": options}


def test_lm_eval_reads_each_verdict_and_scores_refused_prompts(run, harnesses, gateway, real_engine, tmp_path):
    (tmp_path / "questions.jsonl").write_text("\n".join(map(json.dumps, QUESTIONS)))
    data = {"dataset_path": "json", "dataset_kwargs": {"data_files": {"test": "questions.jsonl"}}, "test_split": "test"}
    tasks = {"choosing": CHOOSING} | {domain: writing(domain) for domain in ("trial", "careful", "closed")}
    for name, task in tasks.items():
        (tmp_path / f"{name}.yaml").write_text(json.dumps({"task": name, "doc_to_text": "question"} | data | task))
    arguments = f"model={SMALL}@closed,tokenizer={SMALL},base_url={gateway.url}/v1/completions"
    flags = "--include_path", ".", "--tasks", ",".join(tasks), "--log_samples", "--output_path", "out"
    run(harnesses / "lm-eval", "run", "--model=local-completions", "--model_args", arguments, *flags, cwd=tmp_path)

    files = (next((tmp_path / "out").rglob(f"samples_{name}_*")) for name in tasks)
    scores, (passed,), (hedged,), (refused,) = (json.loads(file.read_text())["filtered_resps"] for file in files)
    assert "Oslo" in passed and (hedged, refused) == (Notices().unverified_opening + passed, Notices().refusal)
    for (score, is_greedy), choice in zip(scores, QUESTIONS[0]["choices"], strict=True):
        prompt = f"{QUESTIONS[0]['question']} {choice}"
        direct = real_engine.sdk.completions.create(model=SMALL, prompt=prompt, echo=True, logprobs=1, max_tokens=0)
        logprobs, start = direct.choices[0].logprobs, len(QUESTIONS[0]["question"])
        own = [at for at, offset in enumerate(logprobs.text_offset) if offset >= start]
        assert float(score) == pytest.approx(sum(logprobs.token_logprobs[at] for at in own), abs=0.3)
        greedy = all(logprobs.token_logprobs[at] == max(logprobs.top_logprobs[at].values()) for at in own)
        assert str(is_greedy) == str(greedy)


def test_guidellm_completes_passed_and_refused_requests(run, harnesses, gateway, tmp_path):
    def benchmark(domain):
        options = {
            "backend": f"kind=openai_http,target={gateway.url},model={SMALL}@{domain}",
            "tokenizer": f"kind=huggingface_auto,model={SMALL}",
            "data": "kind=synthetic_text,prompt_tokens=16,output_tokens=6",
            "profile": "kind=synchronous",
            "constraint": "kind=max_requests,count=2",
            "output": f"kind=json,path={domain}.json",
        }
        run(harnesses / "guidellm", "run", *(f"--{name}={value}" for name, value in options.items()), cwd=tmp_path)
        totals = json.loads((tmp_path / f"{domain}.json").read_text())["benchmarks"][0]["metrics"]["request_totals"]
        return totals["successful"], totals["errored"]

    before = judged(gateway)
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(benchmark, ["trial", "closed"])) == [(2, 0)] * 2
    assert judged(gateway) - before == 4


def test_vllm_bench_serve_finds_the_model_and_its_tokenizer(run, real_engine, tmp_path):
    with running("serve", "--engine-url", real_engine.url) as gateway:
        flags = "--dataset-name=random --random-input-len=16 --random-output-len=6 --num-prompts=2 --save-result"
        argv = sys.executable, "-m", "vllm.entrypoints.cli.main", "bench", "serve", "--base-url", gateway.url
        run(*argv, *flags.split(), "--result-filename=result.json", cwd=tmp_path, **vllm_cpu.ENV)
        result = json.loads((tmp_path / "result.json").read_text())
        assert (result["model_id"], result["completed"], result["failed"]) == (SMALL, 2, 0)
        assert judged(gateway) >= 2
