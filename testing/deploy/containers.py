"""Plays the part of Compose or a kubelet: gives a container its arguments, secrets, volumes and a loopback address."""

import random
import re
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

from huggingface_hub import constants

from testing.deploy.images import Image
from testing.servers import Server, wait_until


@dataclass
class Container:
    image: Image
    argv: list
    env: dict
    mounts: dict = field(default_factory=dict)
    read_only_mounts: dict = field(default_factory=dict)
    read_only: bool = False

    def with_cached_models(self):
        cache = {"/models": constants.HF_HUB_CACHE}
        offline = {"HF_HUB_CACHE": "/models", "HF_HUB_OFFLINE": "1"}
        return replace(self, env=self.env | offline, read_only_mounts=self.read_only_mounts | cache)


class Node:
    def __init__(self, folder):
        self._folder, self._numbers = folder, count(1)
        self._network = f"127.{random.randrange(1, 255)}.{random.randrange(255)}"
        self.hosts = {"localhost": "127.0.0.1"}

    def volume(self, name):
        """Writable by group 0, which the images run as."""
        (folder := self._folder / name).mkdir(exist_ok=True)
        folder.chmod(0o775)
        return folder

    def new_address(self):
        return f"{self._network}.{next(self._numbers)}"

    def _options(self, container):
        hosts = Path(tempfile.mkdtemp(dir=self._folder), "hosts")
        hosts.write_text("".join(f"{address} {name}\n" for name, address in self.hosts.items()))
        read_only_mounts = container.read_only_mounts | {"/etc/hosts": hosts}
        return {"mounts": container.mounts, "read_only_mounts": read_only_mounts, "read_only": container.read_only}

    def run(self, container):
        return container.image.run(container.argv, container.env, **self._options(container))

    @contextmanager
    def serving(self, container, name, port, ready):
        """The one change to its arguments: an address on loopback, which `name` then stands for."""
        self.hosts[name] = address = self.new_address()
        argv = list(container.argv)
        argv[argv.index("--host=0.0.0.0")] = f"--host={address}"
        with (
            tempfile.NamedTemporaryFile() as log,
            container.image.started(argv, container.env, stdout=log, **self._options(container)) as process,
        ):
            server = Server(process, f"http://{address}:{port}", Path(log.name))
            with server.http, server.admin, server.sdk:
                wait_until(lambda: server.answers(ready), 300)
                yield server

    def from_compose(self, image, service):
        env = {name: value for name, value in service["environment"].items() if value is not None}
        container = Container(image, image.entrypoint + service["command"], env, read_only=service.get("read_only"))
        container.mounts = {path: self.volume(f"tmpfs{next(self._numbers)}") for path in service.get("tmpfs", ())}
        for volume in service["volumes"]:
            source = self.volume(volume["source"]) if volume["type"] == "volume" else volume["source"]
            (container.read_only_mounts if volume.get("read_only") else container.mounts)[volume["target"]] = source
        return container

    def from_pod(self, image, pod, spec, files):
        """`spec` is one of the pod's containers. `files` has the entries of each Secret and ConfigMap, by its name."""
        assert image.user == "{runAsUser}:{runAsGroup}".format(**pod["securityContext"])
        env = {}
        for variable in spec["env"]:
            entry = variable.get("valueFrom", {}).get("secretKeyRef")
            if not entry or entry["key"] in files[entry["name"]] or not entry["optional"]:
                env[variable["name"]] = files[entry["name"]][entry["key"]] if entry else variable["value"]
        argv = [expanded(word, env) for word in spec.get("command", image.entrypoint) + spec["args"]]
        container = Container(image, argv, env, read_only=spec["securityContext"]["readOnlyRootFilesystem"])
        volumes = {volume["name"]: volume for volume in pod.get("volumes", ())}
        for mount in spec.get("volumeMounts", ()):
            source = self._pod_volume(volumes[mount["name"]], files)
            (container.read_only_mounts if mount.get("readOnly") else container.mounts)[mount["mountPath"]] = source
        return container

    def _pod_volume(self, volume, files):
        match volume:
            case {"configMap": {"name": name}} | {"secret": {"secretName": name}}:
                for entry, text in files[name].items():
                    (self.volume(name) / entry).write_text(text)
                return self.volume(name)
            case {"persistentVolumeClaim": {"claimName": name}}:
                return self.volume(f"claim-{name}")
            case {"emptyDir": _, "name": name}:
                return self.volume(f"empty-{name}")


def expanded(word, env):
    """As Kubernetes reads a command's word."""
    return re.sub(r"\$\$|\$\((\w+)\)", lambda found: env.get(found[1], found[0]) if found[1] else "$", word)
