"""Imports vLLM once and forks each engine, since the imports are most of a start.

Run as a program, it reads one engine's command from each line of its input, and prints that engine's process id.
"""

import gc
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from importlib import import_module

import psutil

from testing import ROOT
from testing.engines.vllm_cpu import ENV

MODULES = [
    "cpu_shim.worker",
    "vllm.entrypoints.cli.main",
    "vllm.entrypoints.cli.serve",
    "vllm.model_executor.models.transformers",
    "vllm.v1.engine.core",
    "flinch_engines.vllm_plugin.worker",
]


class Forked(psutil.Process):
    """As much of `subprocess.Popen` as the harness needs."""

    def poll(self):
        return None if self.is_running() else 1

    def terminate(self):
        with suppress(psutil.NoSuchProcess):
            super().terminate()

    def wait(self, timeout=None):
        with suppress(psutil.TimeoutExpired):
            super().wait(timeout)


@contextmanager
def preloaded():
    """A function that starts an engine. Variables that vLLM reads as it is imported have no effect there."""
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "cwd": ROOT}
    with subprocess.Popen([sys.executable, "-m", __name__], env=os.environ | ENV, **options) as server:

        def start(argv, env, log):
            print(json.dumps([argv, env, str(log)]), file=server.stdin, flush=True)
            return Forked(int(next(line for line in server.stdout if line.strip().isdecimal())))

        yield start


def run(argv, env, log):
    from vllm.entrypoints.cli.main import main
    from vllm.model_executor.models import registry

    registry._run_in_subprocess = lambda inspect: inspect()  # which would import vLLM again for each new architecture
    os.setsid()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    output = os.open(log, os.O_WRONLY | os.O_APPEND)
    for descriptor, source in enumerate([os.open(os.devnull, os.O_RDONLY), output, output]):
        os.dup2(source, descriptor)
    os.environ.update(env)
    time.tzset()
    sys.argv = argv[argv.index("-m") + 1 :]
    sys.exit(main())


if __name__ == "__main__":
    for name in MODULES:
        import_module(name)
    gc.freeze()  # vLLM collects several times as it starts
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    for line in sys.stdin:
        print(os.fork() or run(*json.loads(line)), flush=True)
