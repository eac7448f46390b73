"""One config is in force, whatever happens to the file and to the processes that serve under it."""

import json
import random
from contextlib import ExitStack

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from testing.servers import ADMIN_TOKEN, running, survivors, wait_until
from tests.gateway.server.test_workers import CHAT, connect

EMPTY = ["", " \n", "# keys:\n", "\ufeff", "---\n", "{}\n", "null\n"]
GOOD = """\
domains:
  general:
    threshold: {threshold}
    notices: {{low_confidence_opening: "Notice {version}: "}}
"""
KEYS = "keys: {app: {file: app.key}}\n"
LOOSE = "domains: {general: {threshold: 0.01}}\n"


def request(connection, path, secret, body=None):
    headers = {"content-type": "application/json", "authorization": f"Bearer {secret}"}
    connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
    response = connection.getresponse()
    return response.status, response.read().decode()


def is_valid(connection):
    families = text_string_to_metric_families(request(connection, "/metrics", ADMIN_TOKEN)[1])
    return next(family.samples[0].value for family in families if family.name == "flinch_config_valid")


class Deployment:
    """A gateway with two workers, and what it must enforce. Each good edit is stricter, and revokes the key."""

    def __init__(self, engine, folder, keyed):
        self.engine, self.folder, self.keyed = engine, folder, keyed
        self.file, self.key_file = folder / "flinch.yaml", folder / "app.key"
        self.version = self.first_version = 1  # stricter than the default from the start
        self.stack = ExitStack()
        self.write_good()

    def key(self, version):
        return f"the-key-of-version-{version:03}"

    @property
    def threshold(self):
        return (500 + self.version) / 1000

    @property
    def text(self):
        return (KEYS if self.keyed else "") + GOOD.format(threshold=self.threshold, version=self.version)

    def write_good(self):
        self.key_file.write_text(self.key(self.version))
        self.file.write_text(self.text)
        self.valid = True

    def start(self):
        arguments = "--engine-url", self.engine.url, "--config", self.file, "--workers", 2
        store = {"FLINCH_STORE_URL": f"sqlite:///{self.folder}/store.db"}
        self.gateway = self.stack.enter_context(running("serve", *arguments, env=store))
        self.first_version = self.version
        self.first = self.stack.enter_context(connect(self.gateway, psutil.Process(self.gateway.process.pid)))
        wait_until(lambda: request(self.first, "/readyz", "")[0] == 200)
        self.find_second()

    def find_second(self):
        (self.worker,) = wait_until(lambda: survivors(self.gateway.children()))
        self.second = self.stack.enter_context(connect(self.gateway, self.worker))

    def served(self, connection):
        """The threshold that the current key gets, if it is let in."""
        status, reply = request(connection, "/v1/chat/completions", self.key(self.version), CHAT)
        return status == 200 and json.loads(reply)["choices"][0]["flinch"]["threshold"]

    def good_edit(self, _):
        self.version += 1
        self.write_good()
        wait_until(lambda: self.served(self.first) == self.threshold and is_valid(self.first))

    def bad_edit(self, rng):
        cut = self.text[: self.text.index("0.5") + 2]  # `threshold: 0.` is a number
        edits = [
            lambda: self.file.write_text(LOOSE + "limits: ["),
            lambda: self.file.write_text(cut),
            self.delete,
        ]
        if self.keyed:
            edits += [lambda keys=keys: self.file.write_text(LOOSE + keys) for keys in ("", "keys:\n", "keys: {}\n")]
            edits.append(lambda: self.key_file.write_text(""))
        rng.choice(edits)()
        self.await_rejection()

    def delete(self):
        self.file.unlink(missing_ok=True)

    def empty_edit(self, rng):
        self.file.write_text(rng.choice(EMPTY))
        self.await_rejection()

    def await_rejection(self):
        self.valid = False
        wait_until(lambda: not is_valid(self.first))

    def kill_worker(self, _):
        self.worker.kill()
        wait_until(lambda: not survivors([self.worker]))
        self.find_second()

    def restart(self, rng):
        """On a file that was emptied while it was down it must not start, and on the mended file it must."""
        self.stack.close()
        self.file.write_text(rng.choice(EMPTY))
        with pytest.raises(AssertionError, match=r"is empty|no keys left"):
            self.start()
        self.write_good()
        self.start()

    def check(self):
        """With no waiting: what one worker enforces, the other does from that moment."""
        old = f"Notice {self.first_version}: Paris."
        history = [*CHAT["messages"], {"role": "assistant", "content": old}, *CHAT["messages"]]
        for connection in self.second, self.first:
            assert self.served(connection) == self.threshold
            assert is_valid(connection) == self.valid
            for revoked in ("", *map(self.key, range(self.version))) if self.keyed else ():
                assert request(connection, "/v1/models", revoked)[0] == 401
            request(connection, "/v1/chat/completions", self.key(self.version), CHAT | {"messages": history})
            assert self.engine.requests[-1]["messages"][1]["content"] == "Paris."


@pytest.mark.parametrize(("seed", "keyed"), [(1, True), (2, False)])
def test_no_worker_serves_under_other_rules_than_the_last_accepted(engine, tmp_path, seed, keyed):
    rng = random.Random(seed)
    # Whatever the order, a worker is twice replaced after a reload and while a rejected edit is on disk.
    groups = [["good_edit", rejected, "kill_worker"] for rejected in ("bad_edit", "empty_edit")]
    groups += [["restart"], ["good_edit"], ["bad_edit"]]
    rng.shuffle(groups)
    steps = [step for group in groups for step in group]
    deployment = Deployment(engine, tmp_path, keyed)
    with deployment.stack:
        deployment.start()
        for step in steps:
            print(step)
            getattr(deployment, step)(rng)
            deployment.check()
