import socket

import pytest

from flinch_core.errors import FlinchError
from flinch_engines.process import model_files, preflight
from flinch_engines.process.preflight import DEFAULT_MODEL, GB
from testing.bundles import random_bundle
from testing.servers import SMALL, flinch, running, wait_until

SMALLER = list(preflight.SHIPPED)[1]


def refusal(*arguments):
    result = flinch("serve", "--port", 0, *arguments)
    assert result.returncode and "Traceback" not in result.stderr
    return result.stderr


def test_a_model_with_no_bundle_gives_the_command_to_train_one():
    assert "flinch probe train someone/else" in refusal("someone/else")


def test_a_bundle_for_another_model_gives_the_command_to_train_one(tmp_path):
    assert f"flinch probe train {SMALL}" in refusal(SMALL, "--probe", random_bundle(tmp_path / "b").folder)


def test_an_open_address_needs_the_operators_word():
    assert "--no-auth" in refusal("--host", "0.0.0.0")


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in refusal("--port", taken.getsockname()[1])


def test_an_engine_url_needs_a_scheme():
    assert "http://" in refusal("--engine-url", "localhost:8001")


def test_a_flag_that_the_embedded_engine_lacks_is_named():
    assert "--tensor-parallel-size" in refusal(SMALL, "--backend", "embedded", "--", "--tensor-parallel-size", "2")


def test_too_little_memory_is_said_before_the_download(monkeypatch):
    def only_look(*arguments, dry_run=False, **options):
        assert dry_run
        return download(*arguments, dry_run=True, **options)

    download = model_files.snapshot_download
    monkeypatch.setattr(model_files, "snapshot_download", only_look)
    monkeypatch.setattr(preflight, "free_memory", lambda: 3 * GB)
    with pytest.raises(FlinchError, match=f"(?s)GB of memory.*make serve MODEL={SMALLER}"):
        model_files.fetch(DEFAULT_MODEL, on_gpu=False)


def test_too_little_disk_is_said_before_packages_are_installed(monkeypatch, tmp_path):
    monkeypatch.setattr(preflight, "has_gpu", lambda: True)
    for free, words in (1, "Python packages need"), (11, f"MODEL={SMALLER}"), (50, "None"):
        monkeypatch.setattr(preflight, "free_disk", lambda _, free=free: free * GB)
        assert words in str(preflight.before_install(DEFAULT_MODEL, tmp_path))


def test_a_restart_does_not_drop_the_keys_unless_it_is_told_to(engine, tmp_path):
    arguments = "--engine-url", engine.url, "--config", (file := tmp_path / "flinch.yaml")
    store = {"FLINCH_STORE_URL": f"sqlite:///{tmp_path}/store.db"}
    file.write_text("# nothing yet")
    with running("serve", *arguments, env=store) as gateway:
        file.write_text(f"keys: {{a: {{sha256: {'a' * 64}}}}}")
        wait_until(lambda: gateway.http.get("/v1/models").status_code == 401)
    file.write_text("domains: {}")
    with pytest.raises(AssertionError, match=r"no keys left.*--no-auth"), running("serve", *arguments, env=store):
        pass
    for word in ["--no-auth"], []:
        with running("serve", *arguments, *word, env=store) as gateway:
            assert gateway.http.get("/v1/models").status_code == 200
