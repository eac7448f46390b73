"""What the gateway is trusted with stays out of its log and its errors."""

import os
import pty
import re
import subprocess
from pathlib import Path

import pytest

from testing.servers import FLINCH, flinch, free_port, running, wait_until

SECRET = "not-for-the-log-0123456789"


@pytest.mark.parametrize("form", ["auto", "text"])
def test_a_generated_admin_token_is_in_a_private_file_and_not_in_the_log(engine, form):
    with running("serve", "--engine-url", engine.url, "--log-format", form, env={"FLINCH_ADMIN_TOKEN": ""}) as gateway:
        assert "#token=" not in gateway.log.read_text()
        file = Path(re.search(r'admin token is in (/[^\s"]+)', gateway.log.read_text())[1])
        token = file.read_text().strip()
        assert file.stat().st_mode & 0o777 == 0o600
        assert gateway.http.get("/admin/domains", headers={"authorization": f"Bearer {token}"}).status_code == 200
        assert token not in gateway.log.read_text()
    assert not file.exists()


@pytest.mark.parametrize(("form", "is_shown"), [("auto", True), ("json", False)])
def test_a_terminal_gets_a_link_with_the_token_unless_its_log_is_for_a_collector(engine, form, is_shown):
    screen, terminal = pty.openpty()
    argv = [FLINCH, "serve", "--engine-url", engine.url, "--port", "0", "--log-format", form]
    with subprocess.Popen(argv, stderr=terminal, env=os.environ | {"FLINCH_ADMIN_TOKEN": ""}) as process:
        os.close(terminal)
        try:
            with open(screen) as lines:
                link = next(line for line in lines if "Console:" in line)
        finally:
            process.terminate()
    assert ("/console#token=" in link) == is_shown


def test_the_password_in_an_engine_url_is_not_logged():
    urls = [f"http://user:{SECRET}@127.0.0.1:{port}" for port in (free_port(), "no-port")]
    with running("serve", *(f"--engine-url={url}" for url in urls), ready="/healthz") as gateway:
        wait_until(lambda: "Engine 2" in gateway.log.read_text())
        assert SECRET not in gateway.log.read_text()


def test_check_does_not_print_a_key(tmp_path):
    (tmp_path / "key").write_text(SECRET)
    (tmp_path / "flinch.yaml").write_text("keys: {a: {file: key}, b: {env: KEY}}")
    result = flinch("check", tmp_path / "flinch.yaml", env=os.environ | {"KEY": SECRET + "b"})
    assert result.returncode == 0
    assert SECRET not in result.stdout + result.stderr
