"""Runs a Dockerfile's steps, and then its entry command, under bubblewrap in an empty root.

The base image cannot be pulled, so a stand-in takes its place: this machine's /usr, read-only, and a Python with
pip. As in vLLM's docker/Dockerfile and the official Python image, it is a system's own, with no virtual environment.
The checkout, the user's files and the tests' environment variables are out of sight.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from testing.services.programs import program

ROOT = Path(__file__).parents[2]
IMAGES = ROOT / "deploy" / "images"

_BASE = "/opt/base"
_ETC = ("alternatives", "group", "hosts", "ld.so.cache", "nsswitch.conf", "passwd", "pip.conf", "resolv.conf", "ssl")
_SHARED = ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/sys", sys.base_prefix, *(f"/etc/{name}" for name in _ETC)]
_FOR_DOWNLOADS = re.compile(r"(?i)(pip|uv|ssl)_.*|.*_proxy")


def instructions(name):
    text = re.sub(r"(?m)^#.*\n|\\\n", "", (IMAGES / f"{name}.Dockerfile").read_text())
    return [line.split(" ", 1) for line in text.splitlines() if line]


def scratch():
    """In memory where programs may run there: a slow disk takes a minute to delete two images' files."""
    memory = os.statvfs("/dev/shm") if os.path.isdir("/dev/shm") else None
    fits = memory and memory.f_bavail * memory.f_frsize > 4 * 2**30 and not memory.f_flag & os.ST_NOEXEC
    return tempfile.TemporaryDirectory(dir="/dev/shm" if fits else None)


def _copy(source, target):
    if source.is_dir():
        shutil.copytree(source, target, ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True)
    else:
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, target)


def _copy_python(prefix):
    """The interpreter and its standard library, with no packages."""
    library = Path(sysconfig.get_path("stdlib"))
    unwanted = shutil.ignore_patterns("site-packages", "test", "config-*", "EXTERNALLY-MANAGED", "*.opt-?.pyc")
    shutil.copytree(library, prefix / "lib" / library.name, ignore=unwanted)
    _copy(Path(sys.executable).resolve(), prefix / "bin/python3")
    (prefix / "bin/python").symlink_to("python3")
    for shared in library.parent.glob("*.so*"):
        shutil.copy(shared, prefix / "lib", follow_symlinks=False)


class Image:
    def __init__(self, name, folder, packages=None):
        """`packages` is a folder of those that the base image has."""
        if os.geteuid():
            pytest.skip("needs root, to become the image's user")
        self.root, self.user, self.entrypoint, self._folder = folder / "root", "0:0", [], "/"
        self.env = {"PATH": f"{_BASE}/bin:/usr/bin:/bin"}
        self._packages = {f"{_BASE}/packages": packages} if packages else {}
        (self.root / "tmp").mkdir(parents=True)
        (self.root / "tmp").chmod(0o1777)
        _copy_python(self.root / _BASE[1:])
        self._step(["python3", "-m", "ensurepip", "--default-pip"])
        if packages:
            (site,) = self.root.glob(f"{_BASE[1:]}/lib/*/site-packages")
            (site / "base.pth").write_text(f"{_BASE}/packages")
            shutil.copy(program("uv"), self.root / _BASE[1:] / "bin")
            shutil.copy(program("hf"), hf := self.root / _BASE[1:] / "bin/hf")
            hf.write_text(f"#!{_BASE}/bin/python3\n{hf.read_text()}")
        for admitted in re.findall(r"(?m)^!(.+)", (ROOT / ".dockerignore").read_text()):
            _copy(ROOT / admitted, folder / "context" / admitted)
        for verb, rest in instructions(name):
            self._follow(verb, rest, folder / "context")

    def _follow(self, verb, rest, context):
        match verb:
            case "COPY":
                *sources, target = rest.split()
                for source in map(Path, sources):
                    _copy(context / source, self.root / target[1:] / source.name)
            case "RUN":
                self._step(["sh", "-c", rest])
            case "ENV":
                self.env |= dict(pair.split("=", 1) for pair in shlex.split(rest))
            case "USER":
                self.user = rest
            case "WORKDIR":
                self._folder = rest
            case "ENTRYPOINT":
                self.entrypoint = json.loads(rest)
            case "CMD":
                self.default_arguments = json.loads(rest)
            case _:
                assert verb in ("ARG", "FROM", "EXPOSE"), f"{verb} is not followed here"

    def _step(self, argv):
        done = self.run(argv, {name: value for name, value in os.environ.items() if _FOR_DOWNLOADS.fullmatch(name)})
        assert done.returncode == 0, done.stdout

    def run(self, argv, env=None, **options):
        """Its `stdout` has the errors too."""
        with self.started(argv, env, stdout=subprocess.PIPE, **options) as process:
            return subprocess.CompletedProcess(
                argv, stdout=process.communicate(timeout=600)[0], returncode=process.wait()
            )

    @contextmanager
    def started(self, argv, env=None, *, stdout, mounts=None, read_only_mounts=None, read_only=False):
        user, group = self.user.split(":")
        box = [program("bwrap"), "--unshare-pid", "--die-with-parent", "--bind", self.root, "/", "--proc", "/proc"]
        box += ["--dev", "/dev", "--perms", "1777", "--tmpfs", "/dev/shm", "--chdir", self._folder]
        shared = {path: path for path in _SHARED if Path(path).exists()} | self._packages
        for flag, binds in ("--bind", mounts or {}), ("--ro-bind", shared | (read_only_mounts or {})):
            for inside, outside in binds.items():
                (self.root / inside[1:]).parent.mkdir(parents=True, exist_ok=True)
                box += [flag, outside, inside]
        box += ["--remount-ro", "/"] if read_only else []
        box += [program("setpriv"), f"--reuid={user}", f"--regid={group}", "--clear-groups", "--no-new-privs"]
        options = {"env": self.env | (env or {}), "stdout": stdout, "stderr": subprocess.STDOUT, "text": True}
        with subprocess.Popen([*box, *argv], **options) as process:
            try:
                yield process
            finally:
                process.kill()
