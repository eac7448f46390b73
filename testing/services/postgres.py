"""A real PostgreSQL server of the tests' own, which they can stop and start."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from itertools import count

import psycopg

from testing.servers import free_port, wait_until
from testing.services.programs import program

_USER = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root


class Postgres:
    def __init__(self, folder):
        self._folder, self._port, self._numbers = folder, free_port(), count()
        options = "--auth=trust --username=flinch --encoding=UTF8 --no-locale --no-sync"
        subprocess.run([program("initdb"), *options.split(), folder], **self._as_user, check=True)

    @property
    def _as_user(self):
        return {"user": _USER, "cwd": self._folder, "stdout": subprocess.DEVNULL}

    def start(self):
        argv = [program("postgres"), "-D", self._folder, "-p", str(self._port), "-h", "127.0.0.1", "-k", ""]
        argv += ["-c", "fsync=off"]  # the tests kill gateways, never the machine
        self._process = subprocess.Popen(argv, **self._as_user)
        wait_until(self._answers)

    def stop(self):
        self._process.send_signal(2)  # a fast shutdown, which cuts its connections
        self._process.wait(60)

    def database(self):
        """The URL of a new, empty one."""
        name = f"test{next(self._numbers)}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def _url(self, name):
        return f"postgresql://flinch:not-for-logs@127.0.0.1:{self._port}/{name}"

    def _answers(self):
        assert self._process.poll() is None, "PostgreSQL did not start"
        try:
            psycopg.connect(self._url("postgres")).close()
        except psycopg.OperationalError:
            return False
        return True


@contextmanager
def postgres():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        if _USER:
            shutil.chown(folder, _USER)
        server = Postgres(folder)
        server.start()
        try:
            yield server
        finally:
            server.stop()
