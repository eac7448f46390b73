from contextlib import ExitStack
from itertools import count

import pytest

from testing.bundles import calibrated_manifest
from testing.engines.scripted import ScriptedEngine
from testing.servers import running
from testing.services.postgres import postgres


@pytest.fixture(scope="session")
def server():
    with postgres() as server:
        yield server


@pytest.fixture(scope="module")
def engine():
    with ScriptedEngine() as engine:
        engine.manifest = calibrated_manifest()
        yield engine


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/store.db"
    return request.getfixturevalue("server").database()


@pytest.fixture
def serve(engine, tmp_path):
    def start(url, config="domains: {general: {audit_rate: 1}}", *flags, **env):
        """The config is a file, or its text, or None."""
        if isinstance(text := config, str):
            (config := tmp_path / f"{next(numbers)}.yaml").write_text(text)
        arguments = "serve", "--engine-url", engine.url, *(("--config", config) if config else ()), *flags
        return stack.enter_context(running(*arguments, env={"FLINCH_STORE_URL": url} | env))

    numbers = count()
    with ExitStack() as stack:
        yield start
