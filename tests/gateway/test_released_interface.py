"""Every command, route, config key and metric that version 0.1.0 documented is still there."""

import json
import shutil
from importlib.util import find_spec

import pytest
import yaml

from flinch_cli.main import parser
from testing.bundles import calibrated_manifest
from testing.engines.scripted import MODEL, ScriptedEngine
from testing.released import FOLDER
from testing.servers import ADMIN_TOKEN, running

DOCUMENTED = yaml.safe_load((FOLDER / "interface.yaml").read_text())
API_KEY = "the-key-of-the-batch-job"


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    """It starts only if its config, which has every documented key, loads."""
    folder = tmp_path_factory.mktemp("config")
    config = shutil.copy(FOLDER / "every_key.yaml", folder)
    (folder / "nightly.key").write_text("the-key-of-the-nightly-job\n")
    with ScriptedEngine() as engine:
        engine.manifest = calibrated_manifest()
        with running("serve", "--engine-url", engine.url, "--config", config, env={"BATCH_KEY": API_KEY}) as server:
            server.sdk.api_key = API_KEY
            yield server


@pytest.mark.parametrize("command", DOCUMENTED["commands"])
def test_each_command_takes_its_flags(command):
    root = parser()
    for arguments in ["", *DOCUMENTED["commands"][command]]:
        options = root.parse_args(f"{command} {arguments}".split())
        assert find_spec(f"flinch_cli.commands.{options.module}")


def test_each_route_answers(gateway):
    reply = gateway.sdk.chat.completions.create(model=MODEL, messages=[{"role": "user", "content": "Hello"}])
    for route, body in DOCUMENTED["routes"].items():
        method, path = route.split()
        token = ADMIN_TOKEN if path.startswith(("/admin", "/metrics")) else API_KEY
        is_csv = isinstance(body, str)
        headers = {"authorization": f"Bearer {token}", "content-type": "text/csv" if is_csv else "application/json"}
        content = body and (body if is_csv else json.dumps(body)).replace("REPLY_ID", reply.id)
        response = gateway.http.request(method, path, headers=headers, content=content)
        assert response.status_code == 200, (route, response.text)


def test_each_metric_has_its_labels(gateway):
    exposed = {sample.name: set(sample.labels) for sample in gateway.samples()}
    documented = {name: set(labels) for name, labels in DOCUMENTED["metrics"].items()}
    assert {name: exposed.get(name) for name in documented} == documented
