"""`docker compose config`, which needs no container engine."""

import json
import os
import subprocess
from pathlib import Path

from testing.servers import ADMIN_TOKEN, SMALL
from testing.services.programs import program

DEPLOY = Path(__file__).parents[2] / "deploy"
SECRETS = {
    "FLINCH_API_KEY": "the-api-key-of-the-tests",
    "FLINCH_ADMIN_TOKEN": ADMIN_TOKEN,
    "FLINCH_METRICS_TOKEN": "the-metrics-token-of-the-tests",
    "FLINCH_ENGINE_KEY": "the-engine-key-of-the-tests",
    "GRAFANA_PASSWORD": "the-password-of-the-tests",
}


def config(gpu, env):
    files = ["--file=compose.yaml", *["--file=compose.gpu.yaml"] * gpu]
    argv = [program("docker-compose"), f"--env-file={os.devnull}", *files, "config", "--format=json"]
    return subprocess.run(argv, cwd=DEPLOY, env=env, capture_output=True, text=True)


def project(gpu):
    done = config(gpu, SECRETS | {"MODEL": SMALL})
    assert done.returncode == 0 and not done.stderr, done.stderr
    return json.loads(done.stdout)


def services(gpu):
    return project(gpu)["services"]
