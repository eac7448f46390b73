import json
import subprocess
import sys
from importlib.metadata import EntryPoint, EntryPoints, PackageNotFoundError
from pathlib import Path
from unittest.mock import Mock

import pytest

from flinch_core.errors import FlinchError
from flinch_engines.spec import EngineSpec
from flinch_engines.vllm_plugin import launch, settings

OURS = {"flinch": {"layer": 20}}


def command(*flags, environ=None, **spec):
    return launch.command(EngineSpec("org/model", 20, flags=flags, **spec), environ or {})


def additional_config(argv):
    (position,) = [position for position, flag in enumerate(argv) if flag.startswith("--add")]
    return json.loads(argv[position + 1])


def test_it_imports_neither_vllm_nor_torch():
    script = (
        "import sys, flinch_engines.spec as s, flinch_engines.vllm_plugin.launch as l;"
        "l.command(s.EngineSpec('m', 1)); print({'vllm', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_the_layer_is_in_the_compile_cache_key_and_the_bundle_is_not():
    argv, env = command(probe=Path("probe"), allow_residuals=True)
    assert argv[0] == sys.executable
    assert additional_config(argv) == OURS
    assert argv == command().argv
    assert (env["FLINCH_PROBE"], env["FLINCH_ALLOW_RESIDUALS"]) == (str(Path.cwd() / "probe"), "1")


def test_inherited_settings_do_not_overrule_the_spec():
    env = command(environ={"FLINCH_PROBE": "/stale", "FLINCH_ALLOW_RESIDUALS": "1"}).env
    assert (env["FLINCH_PROBE"], env["FLINCH_ALLOW_RESIDUALS"]) == ("", "0")


def test_it_is_quiet_unless_the_user_says_otherwise():
    argv, env = command()
    assert "--disable-uvicorn-access-log" in argv
    assert env["VLLM_NO_USAGE_STATS"] == "1"
    argv, env = command("--no-disable-uvicorn-access-log", environ={"VLLM_NO_USAGE_STATS": "0"})
    assert argv[-1] == "--no-disable-uvicorn-access-log"
    assert env["VLLM_NO_USAGE_STATS"] == "0"


@pytest.mark.parametrize(
    "flags",
    [
        ["--additional-config", '{"a": 1.5, "b": "x=y"}'],
        ['--additional-config={"a": 1.5, "b": "x=y"}'],
        ["--additional_config", '{"a": 1.5, "b": "x=y"}'],
        ["--additional", '{"a": 1.5, "b": "x=y"}'],
        ["--additional-config", '{"a": 1.5}', "--additional-config", '{"b": "x=y"}'],
    ],
)
def test_the_users_additional_config_is_kept(flags):
    argv = command("-tp", "2", *flags, "--seed=1").argv
    assert additional_config(argv) == {"a": 1.5, "b": "x=y"} | OURS
    assert argv[-3:] == ["-tp", "2", "--seed=1"]


def test_one_dotted_key_makes_every_key_dotted():
    argv = command("--additional_config.size", "80g", "--additional-config", '{"a": "1"}').argv
    assert argv[-3:] == [
        '--additional-config.a="1"',
        '--additional-config.flinch={"layer": 20}',
        "--additional-config.size=80g",
    ]


def test_a_config_file_is_not_overruled(tmp_path):
    path = tmp_path / "vllm.yaml"
    path.write_text("additional_config: {a: 1}\ndisable-uvicorn-access-log: false")
    argv = command("--config", str(path)).argv
    assert additional_config(argv) == {"a": 1} | OURS
    assert "--disable-uvicorn-access-log" not in argv
    assert argv[-2:] == ["--config", str(path)]


@pytest.mark.parametrize(
    ("text", "message"),
    [("scheduler_cls: mine", "--scheduler-cls"), ("[1]", "must map"), ("a: [", "cannot be read"), (None, "cannot be")],
)
def test_a_config_file_that_cannot_be_honoured_is_refused(tmp_path, text, message):
    if text:
        (tmp_path / "vllm.yaml").write_text(text)
    with pytest.raises(FlinchError, match=message):
        command("--config", str(tmp_path / "vllm.yaml"))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--scheduler-cls", "mine"], "--scheduler-cls"),
        (["--worker_extension_cls=my.Extension"], "--worker-extension-cls"),
        (["--worker-ext", "my.Extension"], "--worker-extension-cls"),
        (["--port", "8000"], "--port"),
        (["--additional-config", '{"flinch": {"layer": 3}}'], "comes from the bundle"),
        (["--additional-config.flinch.layer", "3"], "comes from the bundle"),
        (["--additional-config", "[1]"], "JSON object"),
        (["--additional-config", "{"], "JSON object"),
        (["--additional-config"], "needs a value"),
        (["--additional-config", '{"a.b": 1}', "--additional-config.c=1"], "'a.b' has no dotted form"),
    ],
)
def test_a_flag_that_would_be_lost_is_refused(flags, message):
    with pytest.raises(FlinchError, match=message):
        command(*flags, socket=Path("engine.sock"))


@pytest.mark.parametrize(("before", "after"), [("a,b", "a,b,flinch"), ("flinch,a", "flinch,a"), ("", "flinch")])
def test_an_allowlist_of_plugins_is_extended(before, after):
    assert command(environ={"VLLM_PLUGINS": before}).env["VLLM_PLUGINS"] == after


def test_with_no_allowlist_the_same_plugins_load_as_before(monkeypatch):
    groups = {
        "accelerator": "vllm.platform_plugins",
        "model": "vllm.general_plugins",
        "lora_hf_hub_resolver": "vllm.general_plugins",
        "routes": "vllm.endpoint_plugins",
        "script": "console_scripts",
    }
    installed = EntryPoints(EntryPoint(name, "module:name", group) for name, group in groups.items())
    monkeypatch.setattr(launch, "entry_points", lambda: installed)
    assert command().env["VLLM_PLUGINS"] == "accelerator,model,flinch"


def test_another_vllm_is_refused_but_none_is_not(monkeypatch):
    monkeypatch.setattr(settings, "version", Mock(return_value="0.35.2"))
    with pytest.raises(FlinchError, match=r"vLLM 0\.35\.2"):
        command()
    monkeypatch.setattr(settings, "version", Mock(side_effect=PackageNotFoundError))
    assert "serve" in command().argv
