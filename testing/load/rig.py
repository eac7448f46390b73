"""Starts the processes that are put under load, each on loopback."""

import os
import platform
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import psutil
import yaml

from flinch_core.types import Json
from flinch_gateway.auth.keys import digest
from testing import ROOT
from testing.environments import OFFLINE, install_python
from testing.load.plays import MODEL
from testing.servers import free_port, running, wait_until

LITELLM_VERSION = "1.108.36"
KEY = "sk-the-key-of-the-load-tests"
HEADERS = {"content-type": "application/json", "authorization": f"Bearer {KEY}"}
KEYED: Json = {"keys": {"load": {"sha256": digest(KEY), "requests_per_minute": 10**7, "max_concurrent": 10**4}}}


class Target(NamedTuple):
    url: str
    process: psutil.Process

    @property
    def cpu_seconds(self) -> float:
        return sum(sum(process.cpu_times()[:2]) for process in self._family)

    @property
    def megabytes(self) -> float:
        return sum(process.memory_info().rss for process in self._family) / 1e6

    @property
    def _family(self) -> list[psutil.Process]:
        return [self.process, *self.process.children(recursive=True)]


@contextmanager
def listening(
    argv: Sequence[object], port: int, env: dict[str, str] | None = None, cwd: Path = ROOT
) -> Iterator[Target]:
    def answers() -> bool:
        if process.poll() is not None:
            raise RuntimeError(f"{argv[:3]} stopped:\n{Path(log.name).read_text()}")
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with (
        tempfile.NamedTemporaryFile() as log,
        subprocess.Popen(list(map(str, argv)), stdout=log, stderr=log, env=env, cwd=cwd) as process,
    ):
        try:
            wait_until(answers, 300)
            yield Target(f"http://127.0.0.1:{port}", psutil.Process(process.pid))
        finally:
            process.kill()


@contextmanager
def engine(port: int | None = None, bundle: str = "first", model: str = MODEL) -> Iterator[Target]:
    port = port or free_port()
    flags = ["--port", port, "--bundle", bundle, "--model", model]
    with listening([sys.executable, "-m", "loadtests.engine", *flags], port) as target:
        yield target


@contextmanager
def relay(engine_url: str) -> Iterator[Target]:
    with listening([sys.executable, "-m", "testing.load.relay", engine_url, port := free_port()], port) as target:
        yield target


@contextmanager
def litellm(engine_url: str) -> Iterator[Target]:
    """Its proxy with a master key, and no database, guardrail or callback. Its environment is kept under build/."""
    folder = ROOT / "build" / f"litellm-{LITELLM_VERSION}"
    if not (folder / "installed").exists():
        print(f"Installing LiteLLM {LITELLM_VERSION} in {folder}", file=sys.stderr)
        install_python(folder, f"litellm[proxy]=={LITELLM_VERSION}")
        (folder / "installed").touch()
    route = {"model": f"openai/{MODEL}", "api_base": f"{engine_url}/v1", "api_key": "unused"}
    config = {
        "model_list": [{"model_name": MODEL, "litellm_params": route}],
        "general_settings": {"master_key": KEY},
    }
    with tempfile.TemporaryDirectory() as home:
        (file := Path(home, "litellm.yaml")).write_text(yaml.safe_dump(config))
        argv = [folder / "bin/litellm", "--config", file, "--host", "127.0.0.1", "--port", port := free_port()]
        env = OFFLINE | {"PATH": os.environ["PATH"], "HOME": home, "LITELLM_LOG": "ERROR"}
        with listening(argv, port, env=env, cwd=Path(home)) as target:
            yield target


@contextmanager
def gateway(*engine_urls: str, config: Json = KEYED, workers: int = 1, store: str | None = None) -> Iterator[Any]:
    """A `Server` of the tests, which also has its `config` file and its `target`."""
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "flinch.yaml")).write_text(yaml.safe_dump(config))
        flags = [f"--engine-url={url}" for url in engine_urls]
        env = {"FLINCH_STORE_URL": store} if store else {}
        with running("serve", *flags, "--config", file, "--workers", workers, env=env) as server:
            server.config, server.target = file, Target(server.url, psutil.Process(server.process.pid))
            yield server


def machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines() if sys.platform == "linux" else []
    name = next((line.partition(": ")[2] for line in lines if line.startswith("model name")), platform.machine())
    return f"{name}, {os.cpu_count()} cores, Python {platform.python_version()}"
