import pytest

from testing.engines.scripted import Script, ScriptedEngine
from testing.servers import running, wait_until

CONFIG = """
domains:
  support:
    threshold: 0.7
    notices:
      low_confidence_opening: "Maybe: "
  trial:
    shadow: true
  strict:
    low_confidence: withhold
"""


@pytest.fixture(scope="module")
def _scripted():
    with ScriptedEngine() as engine:
        yield engine


@pytest.fixture
def engine(_scripted):
    wait_until(lambda: not _scripted.active)
    _scripted.play(Script())
    return _scripted


@pytest.fixture(scope="module")
def gateway(_scripted, tmp_path_factory):
    config = tmp_path_factory.mktemp("config") / "flinch.yaml"
    config.write_text(CONFIG)
    with running("serve", "--engine-url", _scripted.url, "--config", config) as server:
        yield server
