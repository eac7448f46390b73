import http.client
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psutil
from prometheus_client.parser import text_string_to_metric_families

from testing.engines import own_engine
from testing.engines.scripted import MODEL, Script
from testing.rows import row
from testing.servers import running, survivors, wait_until
from testing.traffic import give

CHAT = {"model": MODEL, "messages": [{"role": "user", "content": "Hi"}]}


def send(connection, path, body=None):
    connection.request("POST" if body else "GET", path, body and json.dumps(body), {"content-type": "application/json"})
    return connection.getresponse().read().decode()


def connect(gateway, worker):
    """The kernel picks who accepts, so try until it is this one."""

    def attempt():
        connection = http.client.HTTPConnection(gateway.url.removeprefix("http://"))
        send(connection, "/healthz")
        if any(held.raddr == connection.sock.getsockname() for held in worker.net_connections()):
            return connection
        connection.close()

    return closing(wait_until(attempt, 120))


def total(connection, name):
    families = text_string_to_metric_families(send(connection, "/metrics"))
    return sum(sample.value for family in families for sample in family.samples if sample.name == name)


def test_workers_share_their_counts_and_the_dial_and_drain_together(engine):
    with running("serve", "--engine-url", engine.url, "--workers", 2) as gateway:
        first, (second,) = psutil.Process(gateway.process.pid), wait_until(gateway.children)
        gateway.admin.put("/admin/domains/general", json={"threshold": 0.99}).raise_for_status()
        for worker in second, first:
            with connect(gateway, worker) as connection:
                reply = json.loads(send(connection, "/v1/chat/completions", CHAT))
            assert reply["choices"][0]["flinch"]["threshold"] == 0.99
            give(gateway, reply["id"], True).raise_for_status()
        wait_until(lambda: gateway.metric("flinch_feedback_total") == 2)

        second.kill()
        (second,) = wait_until(lambda: [child for child in gateway.children() if child.pid != second.pid])
        for worker in second, first:
            with connect(gateway, worker) as connection:
                assert total(connection, "flinch_responses_total") == total(connection, "flinch_confidence_count") == 2
                assert total(connection, "flinch_threshold") == 0.99 + 0.9 + 0.9

        engine.play(Script([row()] * 300))
        with connect(gateway, second) as connection, ThreadPoolExecutor(1) as pool:
            stream = pool.submit(send, connection, "/v1/chat/completions", CHAT | {"stream": True})
            wait_until(lambda: engine.requests)
            gateway.process.terminate()
            assert '"finish_reason":"stop"' in stream.result()
        gateway.process.wait(60)
        assert not survivors([second])


def test_workers_follow_a_restarted_engine_and_nothing_outlives_a_kill(engine):
    def child(word):
        return next((found for found in gateway.children()[::-1] if word in " ".join(found.cmdline())), None)

    own = {"executable": sys.executable, "env": {"SCRIPTED_PORT": str(engine.port)}}
    with running("-P", own_engine.__file__, "serve", "--workers", 2, **own) as gateway:
        worker = wait_until(lambda: child("worker_main"))
        with connect(gateway, worker) as connection:
            assert "choices" in send(connection, "/v1/chat/completions", CHAT)
            (relay := child(".sock")).kill()
            wait_until(lambda: not survivors([relay]))
            wait_until(lambda: "choices" in send(connection, "/v1/chat/completions", CHAT))
        everything, counts = gateway.children(), next(f.path for f in worker.open_files() if "counter_" in f.path)
        gateway.process.kill()
        wait_until(lambda: not survivors(everything))
        assert not Path(counts).parent.exists()
