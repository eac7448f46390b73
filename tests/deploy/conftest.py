import pytest

from testing.configured import configured
from testing.engines.scripted import ScriptedEngine
from testing.services.prometheus import scraping

CONFIG = """
domains:
  general: {audit_rate: 1.0}
  trial: {shadow: true}
  quiz: {}
"""


@pytest.fixture(scope="module")
def engine():
    with ScriptedEngine() as engine:
        yield engine


@pytest.fixture(scope="module")
def gateway(engine, tmp_path_factory):
    with configured(engine, CONFIG, tmp_path_factory.mktemp("config")) as server:
        yield server


@pytest.fixture(scope="module")
def prometheus(gateway, tmp_path_factory):
    with scraping(tmp_path_factory.mktemp("prometheus"), gateway) as prometheus:
        yield prometheus
