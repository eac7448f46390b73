import json
import os
import select
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib.metadata import version
from pathlib import Path

import pytest
from huggingface_hub import constants

from testing.engines import vllm_cpu
from testing.engines.scripted import MODEL, ScriptedEngine
from testing.environments import OFFLINE, install_node, install_python
from testing.servers import SMALL, running

DRIVERS = Path(__file__).with_name("drivers")
PYTHON_CLIENTS = [
    "instructor==1.18.0",
    "langchain-openai==1.8.11",
    "litellm==1.116.0",
    "llama-index-llms-openai-like==0.9.0",
    "openai-agents==0.30.0",
]
NODE_CLIENTS = ["openai@7.83.0", "ai@7.1.24", "@ai-sdk/openai@4.0.145", "zod@4.7.3", "@openai/codex@0.182.0"]
HARNESSES = ["lm-eval[api]==0.4.13", "guidellm==0.8.1"]

# Whatever the bundle's scores, `trial` lets a reply through, `careful` hedges a raw prompt's and `closed` refuses.
CONFIG = """
domains:
  trial: {shadow: true}
  careful: {unverified: hedge, harm_threshold: 0.999999999}
  closed: {harm_threshold: 1e-30}
"""
VLLM_FLAGS = [
    *vllm_cpu.FLAGS,
    "--max-model-len=4096",  # for Codex's tools
    "--enforce-eager",
    "--enable-auto-tool-choice",
    "--tool-call-parser=pythonic",  # it needs no special tokens
    '--override-generation-config={"temperature": 0, "max_new_tokens": 64}',
]


@pytest.fixture(scope="session", autouse=True)
def installs(tmp_path_factory):
    """They run while vLLM starts."""
    torch = f"torch=={version('torch')}"  # for guidellm. Ours is already in uv's cache
    with ThreadPoolExecutor(1) as pool:
        yield {
            "node": pool.submit(install_node, tmp_path_factory.mktemp("node"), *NODE_CLIENTS),
            "harnesses": pool.submit(install_python, tmp_path_factory.mktemp("harnesses"), *HARNESSES, torch),
            "python": pool.submit(install_python, tmp_path_factory.mktemp("python"), *PYTHON_CLIENTS),
        }


@pytest.fixture(scope="package")
def engine():
    with ScriptedEngine() as engine:
        yield engine


@pytest.fixture(scope="package")
def real_engine():
    """Official vLLM with a real model and its shipped bundle."""
    if sys.platform != "linux":
        pytest.skip("vLLM runs on Linux")
    options = {"flags": VLLM_FLAGS, "env": vllm_cpu.ENV, "ready": "/v1/flinch/handshake"}
    with running("engine", SMALL, "--backend", "vllm", **options) as server:
        yield server


@pytest.fixture(scope="package")
def gateway(engine, real_engine, tmp_path_factory):
    """One for both engines, so that each client is started once."""
    (config := tmp_path_factory.mktemp("config") / "flinch.yaml").write_text(CONFIG)
    urls = "--engine-url", engine.url, "--engine-url", real_engine.url
    with running("serve", *urls, "--config", config, ready=f"/readyz?model={SMALL}") as server:
        yield server


@pytest.fixture(scope="session")
def python_clients(installs):
    return installs["python"].result() / "python"


@pytest.fixture(scope="session")
def harnesses(installs):
    return installs["harnesses"].result()


@pytest.fixture(scope="session")
def node_clients(installs):
    if not (shutil.which("node") and shutil.which("npm")):
        pytest.skip("needs Node.js and npm")
    return installs["node"].result()


@pytest.fixture(scope="package")
def environment(tmp_path_factory):
    """With none of the user's keys or settings. Its proxy is a socket of ours, which no client may have called."""
    with socket.create_server(("127.0.0.1", 0)) as trap:
        home, proxy = str(tmp_path_factory.mktemp("home")), f"http://127.0.0.1:{trap.getsockname()[1]}"
        env = OFFLINE | {"PATH": os.environ["PATH"], "HOME": home, "HF_HUB_CACHE": constants.HF_HUB_CACHE}
        yield env | {"HTTP_PROXY": proxy, "HTTPS_PROXY": proxy, "NO_PROXY": "127.0.0.1"}
        assert not select.select([trap], [], [], 0)[0], f"A client tried to call out: {trap.accept()[0].recv(200)}"


@pytest.fixture(scope="package")
def run(environment):
    """Runs a client's command to its end, and gives what it printed."""

    def run(*argv, cwd, status=0, **env):
        options = {"env": environment | env, "cwd": cwd, "stdin": subprocess.DEVNULL, "timeout": 240}
        result = subprocess.run(list(map(str, argv)), capture_output=True, text=True, **options)
        assert result.returncode == status, result.stdout[-3000:] + result.stderr[-3000:]
        return result.stdout

    return run


@pytest.fixture(scope="package")
def library(request, gateway, environment):
    """Gives a function that asks the gateway through a library, in a process that is kept, as they import slowly."""

    @cache
    def start(name):
        if (script := DRIVERS / f"with_{name}.mjs").exists():  # Node looks for packages beside the script
            argv = ["node", shutil.copy(script, request.getfixturevalue("node_clients"))]
        else:
            argv = [request.getfixturevalue("python_clients"), script.with_suffix(".py")]
        return stack.enter_context(_driver(name, [*argv, f"{gateway.url}/v1"], environment))

    with ExitStack() as stack:
        yield start


@contextmanager
def _driver(name, argv, env):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        Path(env["HOME"], f"{name}.log").open("w") as log,
        subprocess.Popen(argv, stderr=log, env=env, cwd=env["HOME"], **pipes) as process,
    ):

        def ask(api, stream=False, structured=False, tools=False, model=MODEL):
            job = {"api": api, "model": model, "stream": stream, "structured": structured, "tools": tools}
            print(json.dumps(job), file=process.stdin, flush=True)
            line = process.stdout.readline()
            assert line, Path(log.name).read_text()
            return json.loads(line)

        try:
            yield ask
        finally:
            process.kill()
