"""Starts `vllm serve` on a tiny model, talks to it as a client, and holds its replies against transformers."""

import json
import os
import re
import signal
import subprocess
import tempfile
import time
import uuid
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from pathlib import Path

import httpx
import numpy as np

from flinch_core.protocol.contract import CHAT_PATH, COMPLETIONS_PATH, HANDSHAKE_PATH, SCORE_PATH, decode_residuals
from flinch_engines.spec import EngineSpec
from flinch_engines.vllm_plugin.launch import command
from testing.bundles import random_bundle
from testing.engines.vllm_cpu import ENV, FLAGS
from testing.vllm_plugin import tiny

MODEL = "tiny"
PATIENCE_SECONDS = 400
SCRIPT_SEEDS = 1000


class Exited(Exception):
    """The engine stopped before it was ready. The message is its log."""


@dataclass
class Choice:
    prompt: list | None = None
    tokens: list = field(default_factory=list)
    signals: list = field(default_factory=list)
    text: str = ""
    finish: str | None = None

    @property
    def rows(self):
        return np.array([row for each in self.signals for row in each["rows"]], np.float32)

    @property
    def pieces(self):
        """The text of each row."""
        assert all(len(each["chars"]) == len(each["rows"]) for each in self.signals)
        ends = accumulate((count for each in self.signals for count in each["chars"]), initial=0)
        return [self.text[start:end] for start, end in pairwise(ends)]

    @property
    def answer_at(self):
        """Checks on the way that it is sent once at most, with the row that it names."""
        found, start = [], 0
        for each in self.signals:
            if "answer_at" in each:
                assert start <= each["answer_at"] < start + len(each["rows"])
                found.append(each["answer_at"])
            start += len(each["rows"])
        assert len(found) <= 1
        return found[0] if found else None


@dataclass
class Reply:
    id: str
    choices: list
    usage: dict


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def together(*calls):
    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(lambda call: call(), calls))


def events(response):
    return [json.loads(line[6:]) for line in response.text.splitlines() if line.startswith("data: {")]


def _start(argv, env, log):
    with log.open("a") as file:
        return subprocess.Popen(argv, env=env, stdout=file, stderr=file, start_new_session=True)


@contextmanager
def serve(
    home,
    model_type,
    *flags,
    layer=4,
    seed=0,
    probe=random_bundle,
    residuals=True,
    dtype="float32",
    env=None,
    without=None,
    start=_start,
):
    """Engines with the same `home` share models and a compile cache. With no `seed` there is no bundle."""
    if not (home / model_type).exists():
        tiny.save_model(model_type, home / model_type)
    with tempfile.TemporaryDirectory() as name:  # a socket's path must be short
        folder = Path(name)
        bundle = None if seed is None else probe(folder / "probe", tiny.fingerprint(model_type), layer, seed)
        flags = (
            *FLAGS,
            f"--dtype={dtype}",
            f"--served-model-name={MODEL}",
            "--worker-cls=cpu_shim.observed.Worker",
            "--enable-prompt-tokens-details",
            *flags,
        )
        spec = EngineSpec(str(home / model_type), layer, bundle and bundle.folder, residuals, flags, folder / "socket")
        environ = os.environ | ENV | {"VLLM_CACHE_ROOT": str(home / "cache"), "SHIM_FOLDER": name} | (env or {})
        argv, extra = command(spec, environ)
        if without:
            del argv[argv.index(without) : argv.index(without) + 2]
        (folder / "log").touch()
        process = start(argv, environ | extra, folder / "log")
        engine = Engine(folder, model_type, layer, bundle, dtype, residuals)
        try:
            wait_until(lambda: engine.is_ready(process))
            yield engine
        finally:
            engine.http.close()
            _stop(process)


def _stop(process):
    process.terminate()  # first, so that vLLM can remove its shared memory
    with suppress(subprocess.TimeoutExpired):
        process.wait(20)
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


class Engine:
    def __init__(self, folder, model_type, layer, bundle, dtype, residuals):
        self.folder, self.model_type, self.layer, self.bundle = folder, model_type, layer, bundle
        self.tap = "residuals" if residuals else "rows"
        self.tolerance, self.least_cosine = {"float32": (2e-3, 0.99999), "bfloat16": (0.1, 0.999)}[dtype]
        # A connection for each request, so that each may go to another API server.
        limits = httpx.Limits(max_keepalive_connections=0)
        transport = httpx.HTTPTransport(uds=str(folder / "socket"), limits=limits)
        self.http = httpx.Client(transport=transport, base_url="http://engine", timeout=PATIENCE_SECONDS)

    def is_ready(self, process):
        if process.poll() is not None:
            raise Exited(self.log[-20_000:])
        with suppress(httpx.TransportError):
            return self.http.get(HANDSHAKE_PATH).is_success
        return False

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def metric(self, name, label=""):
        values = re.findall(rf"^vllm:{name}{{.*{label}.*}} (\S+)$", self.http.get("/metrics").text, re.MULTILINE)
        assert values, name
        return sum(map(float, values))

    def steps(self, *replies):
        """For each step that ran any of these requests, the number of tokens that it ran for each."""
        steps = map(json.loads, (self.folder / "steps.jsonl").read_text().splitlines())
        counts = [[sum(n for id, n in step.items() if reply.id in id) for reply in replies] for step in steps]
        return [step for step in counts if any(step)]

    def spoil_next_step(self, kind):
        (self.folder / "draft").write_text(kind)
        (self.folder / "draft").rename(self.folder / "fault")

    def script(self, *replies):
        """The seed of a request whose choices will be these replies. vLLM adds each choice's index to the seed."""
        first = SCRIPT_SEEDS + len(list(self.folder.glob("script-*")))
        for seed, reply in enumerate(replies, first):
            (self.folder / f"script-{seed}").write_text(json.dumps([*tiny.tokenizer().encode(reply), tiny.EOS]))
        return first

    def body(self, text, tap=True, **options):
        body = {
            "model": MODEL,
            "messages": [{"role": "user", "content": text}],
            "request_id": uuid.uuid4().hex,
            "max_tokens": 8,
            "temperature": 0,
            "ignore_eos": True,
            "return_token_ids": True,
        }
        if tap:
            body["vllm_xargs"] = {"flinch": self.tap if tap is True else tap}
        if options.get("stream"):
            body["stream_options"] = {"include_usage": True}
        return body | options

    def post(self, text, **options):
        return self.http.post(CHAT_PATH, json=self.body(text, **options))

    def post_completion(self, prompt, **options):
        body = self.body("", prompt=prompt, **options)
        del body["messages"]
        return self.http.post(COMPLETIONS_PATH, json=body)

    def chat(self, text, tap=True, stream=True, **options):
        return self._read(self.post(text, tap=tap, stream=stream, **options), tap, stream)

    def complete(self, prompt, tap=True, stream=True, **options):
        return self._read(self.post_completion(prompt, tap=tap, stream=stream, **options), tap, stream)

    def _read(self, response, tap, stream):
        """Checks on the way that each chunk that shows its token ids has a row for each of them, and no other."""
        assert response.status_code == 200, response.text
        chunks = events(response) if stream else [response.json()]
        choices = defaultdict(lambda: Choice(chunks[0].get("prompt_token_ids")))
        for chunk in chunks:
            assert "error" not in chunk, self.log
            for part in chunk["choices"]:
                choice, tokens = choices[part["index"]], part.get("token_ids") or []
                choice.prompt = choice.prompt or part.get("prompt_token_ids")
                if "signal" in part:
                    choice.signals.append(part["signal"])
                if tokens:
                    assert len(part["signal"]["rows"]) == len(tokens) if tap else "signal" not in part
                choice.tokens += tokens
                choice.text += part.get("text") or part.get("delta" if stream else "message", {}).get("content") or ""
                choice.finish = part["finish_reason"]
        choices = [choices[index] for index in range(len(choices))]
        counts = [len(choice.rows if tap else choice.tokens) for choice in choices]
        assert sum(counts) == chunks[-1]["usage"]["completion_tokens"]
        return Reply(chunks[0]["id"], choices, chunks[-1]["usage"])

    def post_score(self, text, reply, **options):
        body = {"messages": [{"role": "user", "content": text}], "reply": reply, "tap": self.tap}
        return self.http.post(SCORE_PATH, json=body | options)

    def score(self, text, reply):
        response = self.post_score(text, reply)
        assert response.status_code == 200, response.text
        tokens = [*tiny.tokenizer().encode(reply), tiny.EOS]
        return Reply("", [Choice(tiny.prompt_tokens(text), tokens, [response.json()])], {})

    def assert_matches_transformers(self, *replies):
        for choice in [choice for reply in replies for choice in reply.choices]:
            states, logprobs = tiny.forward(self.model_type, choice.prompt, choice.tokens)
            at = np.arange(len(choice.tokens)) + len(choice.prompt) - 1
            right = states[self.layer, at]
            wrong = [states[self.layer + step, at] for step in (-1, 1)]
            wrong += [states[self.layer, at + step] for step in (-1, 1)]

            first, *later = choice.signals
            assert first["prompt_tokens"] == len(choice.prompt)
            assert not any("prompt_tokens" in each for each in later)
            assert {each["bundle"] for each in choice.signals} == {self.bundle and self.bundle.hash}

            rows = choice.rows
            expected = tiny.rows(self.bundle and self.bundle.weights, right, logprobs[at], choice.tokens)
            np.testing.assert_allclose(rows, expected, atol=self.tolerance, rtol=0, strict=True)
            if self.bundle:
                for control in wrong:
                    assert abs(tiny.probe(self.bundle.weights, control) - rows[:, :-2]).max() > self.tolerance
            if "residuals" in first:
                residuals = np.concatenate([decode_residuals(each) for each in choice.signals])
                assert tiny.cosine(residuals, right).min() > self.least_cosine
                for control in wrong:
                    assert tiny.cosine(residuals, control).min() < 0.99
