"""Runs the `flinch` command as users do, and talks to it."""

import asyncio
import json
import os
import socket
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import httpx
import openai
import psutil
from prometheus_client.parser import text_string_to_metric_families

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
FLINCH = str(Path(sys.executable).with_name("flinch"))
ADMIN_TOKEN = "the-admin-token-of-the-tests"

_migrating = threading.Lock()  # Alembic keeps its state in globals


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return result


def flinch(*arguments, **options):
    return subprocess.run([FLINCH, *map(str, arguments)], capture_output=True, text=True, timeout=600, **options)


def survivors(processes):
    def alive(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return list(filter(alive, processes))


@dataclass
class Server:
    process: subprocess.Popen
    url: str
    log: Path

    def __post_init__(self):
        self.http = httpx.Client(base_url=self.url, timeout=300, trust_env=False)
        token = {"authorization": f"Bearer {ADMIN_TOKEN}"}
        self.admin = httpx.Client(base_url=self.url, timeout=300, trust_env=False, headers=token)
        self.sdk = openai.OpenAI(base_url=f"{self.url}/v1", api_key="unused", max_retries=0)

    def answers(self, path):
        assert self.process.poll() is None, self.log.read_text()
        try:
            return self.http.get(path).status_code == 200
        except httpx.TransportError:
            return False

    def children(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def engine_socket(self):
        return Path(next(word for child in self.children() for word in child.cmdline() if word.endswith(".sock")))

    def samples(self):
        families = text_string_to_metric_families(self.admin.get("/metrics").raise_for_status().text)
        return [sample for family in families for sample in family.samples]

    def metric(self, name, **labels):
        samples = [s for s in self.samples() if s.name == name and labels.items() <= s.labels.items()]
        assert samples, f"no series {name} {labels}"
        return sum(sample.value for sample in samples)

    def ask(self, prompt, *, stream, model, **options):
        """The first choice, through the OpenAI SDK, in one shape whether streamed or not."""
        messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
        reply = self.sdk.chat.completions.create(model=model, messages=messages, stream=stream, **options)
        if not stream:
            choice = reply.choices[0]
            return Answer(choice.message.content, choice.finish_reason, choice.flinch, reply.model_dump_json())
        chunks = list(reply)
        choices = [choice for chunk in chunks for choice in chunk.choices]
        assert [bool(c.finish_reason) for c in choices] == [False] * (len(choices) - 1) + [True]
        assert [hasattr(c, "flinch") for c in choices] == [bool(c.finish_reason) for c in choices]
        text = "".join(choice.delta.content or "" for choice in choices)
        wire = json.dumps([chunk.model_dump() for chunk in chunks])
        return Answer(text, choices[-1].finish_reason, choices[-1].flinch, wire)


@dataclass
class Answer:
    text: str
    finish_reason: str
    verdict: dict
    wire: str

    @property
    def outcome(self):
        return self.verdict["action"], self.verdict["reason"]


@cache
def _empty_store():
    """Migrated once, to spare each gateway the loading of Alembic."""
    from flinch_gateway.store.database import Database

    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(Database(f"sqlite:///{folder}/store.db").open())
        with closing(sqlite3.connect(f"{folder}/store.db")) as connection:
            return connection.serialize()


@contextmanager
def running(command, *arguments, flags=(), ready="/readyz", env=None, executable=FLINCH, cwd=None):
    port = free_port()
    argv = [executable, command, *map(str, arguments), "--port", str(port), "--", *flags]
    with tempfile.NamedTemporaryFile() as log, tempfile.TemporaryDirectory() as folder:
        with _migrating:
            Path(folder, "store.db").write_bytes(_empty_store())
        own = {"FLINCH_STORE_URL": f"sqlite:///{folder}/store.db", "FLINCH_ADMIN_TOKEN": ADMIN_TOKEN}
        process = subprocess.Popen(argv, stdout=log, stderr=log, env=os.environ | own | (env or {}), cwd=cwd)
        server = Server(process, f"http://127.0.0.1:{port}", Path(log.name))
        try:
            wait_until(lambda: server.answers(ready), 600)
            yield server
        finally:
            server.http.close()
            server.admin.close()
            server.sdk.close()
            process.terminate()
            try:
                process.wait(60)
            finally:
                process.kill()
