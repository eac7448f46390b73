import json
import shutil
import signal

import psutil
import pytest

from flinch_core.bundle.io import MANIFEST
from flinch_core.protocol.contract import CHAT_PATH
from flinch_probes.catalog import find_bundle
from testing.servers import SMALL, flinch, running, survivors, wait_until

REQUEST = {"model": SMALL, "messages": [{"role": "user", "content": "Hi"}], "max_tokens": 2}
SERVE = "serve", SMALL, "--backend", "embedded"


@pytest.mark.slow
def test_a_killed_or_hung_engine_gives_503_until_it_is_back_and_a_killed_gateway_leaves_nothing(tmp_path):
    (config := tmp_path / "flinch.yaml").write_text("limits: {health_seconds: 5}")
    with running(*SERVE, "--config", config) as gateway:
        for fault in signal.SIGKILL, signal.SIGSTOP:
            (watchdog,) = psutil.Process(gateway.process.pid).children()
            (engine,) = watchdog.children()
            engine.send_signal(fault)
            assert gateway.http.post(CHAT_PATH, json=REQUEST).status_code == 503
            wait_until(lambda: not gateway.answers("/readyz"))
            wait_until(lambda: gateway.answers("/readyz"), 120)
            assert "flinch" in gateway.http.post(CHAT_PATH, json=REQUEST).json()["choices"][0]
            assert not survivors([engine])

        processes, socket = gateway.children(), gateway.engine_socket()
        gateway.process.kill()
        wait_until(lambda: not survivors(processes))
        assert len(processes) >= 2 and not socket.parent.exists()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stop_while_loading_leaves_nothing(stop):
    with running(*SERVE, ready="/healthz") as gateway:
        processes = wait_until(lambda: len(found := gateway.children()) >= 2 and found)
        assert gateway.http.get("/readyz").status_code == 503
        psutil.Process(gateway.process.pid).send_signal(stop)
        gateway.process.wait(30)
        assert not survivors(processes) and "Traceback" not in gateway.log.read_text()


def test_a_bundle_read_one_layer_off_fails_its_canaries_and_stops_the_start(tmp_path):
    folder = shutil.copytree(find_bundle(SMALL), tmp_path / "bundle")
    manifest = json.loads((folder / MANIFEST).read_text())
    (folder / MANIFEST).write_text(json.dumps(manifest | {"layer": manifest["layer"] + 1}))
    result = flinch(*SERVE, "--probe", folder, "--port", 0)
    assert result.returncode == 1
    assert "canaries" in result.stderr and f"flinch probe train {SMALL}" in result.stderr
