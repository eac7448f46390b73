import json
import os
import subprocess
from collections import Counter

import pytest

from testing.engines.scripted import MODEL
from testing.environments import install_python

# Its pytest plugin would load into every run, so it is kept out of the project's environment.
SCHEMATHESIS = ["schemathesis==4.32.5", "hypothesis==6.179.0"]
TO_THE_ENGINE = {"/v1/chat/completions", "/v1/completions", "/v1/responses", "/v1/embeddings", "/tokenize"}


def narrowed(document):
    """A random model, domain or message is refused at once, which would leave all behind that check untested."""
    if isinstance(document, list):
        return [narrowed(item) for item in document]
    if not isinstance(document, dict):
        return document
    document = {name: narrowed(value) for name, value in document.items()}
    if "model" in document.get("properties", {}):
        document["properties"]["model"] = {"enum": [MODEL]}
    if {"role", "content"} <= document.get("properties", {}).keys():
        document["required"] = ["role", "content"]
        content = document["properties"]["content"]
        content["anyOf"] = [member for member in content["anyOf"] if member != {"type": "null"}]
    if document.get("name") == "X-Flinch-Domain":
        document["schema"] = {"enum": ["general", "medical"]}
    return document


@pytest.fixture(scope="module")
def schemathesis(tmp_path_factory):
    return install_python(tmp_path_factory.mktemp("schemathesis"), *SCHEMATHESIS) / "schemathesis"


def test_no_generated_request_gets_a_server_error(gateway, engine, schemathesis, tmp_path):
    (tmp_path / "openapi.json").write_text(json.dumps(narrowed(gateway.http.get("/openapi.json").json())))
    options = "--checks not_a_server_error --phases coverage,fuzzing --max-examples 100 --seed 1 --no-shrink"
    options += " --generation-database none --suppress-health-check all --report har --report-har-path sent.har"
    argv = [schemathesis, "run", "openapi.json", "--url", gateway.url, *options.split()]
    result = subprocess.run(argv, capture_output=True, text=True, cwd=tmp_path, env=os.environ | {"NO_PROXY": "*"})
    assert result.returncode == 0, result.stdout + result.stderr

    sent, served = Counter(), Counter()
    for entry in json.loads((tmp_path / "sent.har").read_text())["log"]["entries"]:
        path = entry["request"]["url"].removeprefix(gateway.url)
        sent[path] += 1
        served[path] += entry["response"]["status"] == 200
    shares = {path: served[path] / (sent[path] or 1) for path in TO_THE_ENGINE}
    assert min(shares.values()) > 0.2, shares
    assert len(engine.requests) >= sum(served[path] for path in TO_THE_ENGINE)
