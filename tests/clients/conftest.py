import json
import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from testing.engines.scripted import MODEL, ScriptedEngine
from testing.environments import OFFLINE, install_node, install_python
from testing.servers import running

DRIVERS = Path(__file__).with_name("drivers")
PYTHON_CLIENTS = ["langchain-openai==1.8.11", "litellm==1.116.0"]
NODE_CLIENT = "openai@7.83.0"


@pytest.fixture(scope="package")
def engine():
    with ScriptedEngine() as engine:
        yield engine


@pytest.fixture(scope="package")
def gateway(engine):
    with running("serve", "--engine-url", engine.url) as server:
        yield server


@pytest.fixture(scope="session")
def python_clients(tmp_path_factory):
    return install_python(tmp_path_factory.mktemp("python"), *PYTHON_CLIENTS) / "python"


@pytest.fixture(scope="session")
def node_client(tmp_path_factory):
    if not (shutil.which("node") and shutil.which("npm")):
        pytest.skip("needs Node.js and npm")
    install_node(folder := tmp_path_factory.mktemp("node"), NODE_CLIENT)
    return shutil.copy(DRIVERS / "with_node.mjs", folder)  # Node looks for packages beside the script


@pytest.fixture(scope="package", params=["node", "langchain", "litellm"])
def client(request, gateway, tmp_path_factory):
    """Asks the gateway through one client, in a process that is kept because the clients are slow to import."""
    if request.param == "node":
        argv = ["node", request.getfixturevalue("node_client")]
    else:
        argv = [request.getfixturevalue("python_clients"), DRIVERS / f"with_{request.param}.py"]
    with _driver([*argv, f"{gateway.url}/v1"], tmp_path_factory.mktemp("home")) as ask:
        ask.name = request.param
        yield ask


@contextmanager
def _driver(argv, home):
    # With none of the user's keys, proxies or caches, a client that needs a download cannot pass by luck.
    env = OFFLINE | {"PATH": os.environ["PATH"], "HOME": str(home), "TMPDIR": str(home)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        (home / "stderr").open("w") as log,
        subprocess.Popen(argv, stderr=log, env=env, cwd=home, **pipes) as process,
    ):

        def ask(api, stream, structured=False):
            job = {"api": api, "model": MODEL, "stream": stream, "structured": structured}
            print(json.dumps(job), file=process.stdin, flush=True)
            line = process.stdout.readline()
            assert line, Path(log.name).read_text()
            return json.loads(line)

        try:
            yield ask
        finally:
            process.kill()
