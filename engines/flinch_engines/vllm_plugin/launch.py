"""The `vllm serve` command that has the tap in it. Imports neither vLLM nor torch."""

import json
import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, entry_points
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml

from flinch_core.errors import FlinchError
from flinch_engines.spec import KEY_VARIABLE, Command, EngineSpec
from flinch_engines.vllm_plugin import settings

ADDITIONAL = "--additional-config"
KEY = "--api-key"
QUIET = "--disable-uvicorn-access-log"
CLASSES = {"--worker-extension-cls": settings.EXTENSION, "--scheduler-cls": settings.SCHEDULER}
LISTENERS = ("--uds", "--host", "--port")

# argparse takes any unambiguous prefix of a flag. These are the shortest that can mean nothing else to vLLM.
SHORTEST = {
    ADDITIONAL: "--add",
    KEY: "--api-k",
    "--worker-extension-cls": "--worker-e",
    "--scheduler-cls": "--scheduler-c",
}


def command(spec: EngineSpec, environ: Mapping[str, str] = os.environ) -> Command:
    """`environ` is what the engine will inherit."""
    with suppress(PackageNotFoundError):  # the command may be meant for another machine
        settings.require_supported_vllm()
    filed = _config_file(spec.flags)
    given = {*filed, *map(_name, spec.flags)}
    if taken := sorted(given & {*CLASSES, *(LISTENERS if spec.socket else ())}):
        raise FlinchError(f"Flinch sets {' and '.join(taken)} itself. Leave that out of the engine's flags.")

    argv = [sys.executable, "-m", "vllm.entrypoints.cli.main", "serve", spec.model, *spec.listen_flags()]
    argv += [part for pair in CLASSES.items() for part in pair]
    argv += ["--enable-trace-replay"]
    argv += [] if QUIET in given else [QUIET]
    argv += _with_layer(spec.flags, filed.get(ADDITIONAL, {}), spec.layer)
    env = {
        "VLLM_PLUGINS": ",".join(_plugins(environ)),
        "VLLM_NO_USAGE_STATS": environ.get("VLLM_NO_USAGE_STATS", "1"),
        # Both are always set, so that an inherited value cannot overrule the spec.
        settings.PROBE_VARIABLE: str(spec.probe.absolute()) if spec.probe else "",
        settings.RESIDUALS_VARIABLE: str(int(spec.allow_residuals)),
    }
    return Command(argv, env)


def api_key(flags: Sequence[str], environ: Mapping[str, str] = os.environ) -> str | None:
    """A key that the engine will accept, if it will ask for one."""
    return option(flags, KEY) or environ.get(KEY_VARIABLE) or None


def option(flags: Sequence[str], name: str) -> str | None:
    """The value that vLLM will read for an option, or the first of a list. The last flag wins, and then the file."""
    for flag, following in reversed(list(pairwise([*flags, ""]))):
        if _name(flag) == name:
            _, equals, attached = flag.partition("=")
            return attached if equals else following
    filed = _config_file(flags).get(name)
    first = next(iter(filed), None) if isinstance(filed, list) else filed
    return None if first is None else str(first)


def _name(flag: str) -> str:
    """The option that vLLM reads in `--some_flag`, `--some-flag=1`, `--some-flag.key` or `--some-f`."""
    name = flag.partition("=")[0].partition(".")[0].replace("_", "-")
    return next((full for full, least in SHORTEST.items() if full.startswith(name) and name.startswith(least)), name)


def _config_file(flags: Sequence[str]) -> dict[str, Any]:
    """The options in vLLM's `--config` file. Ours are on the command line, and would silently replace them."""
    if "--config" not in flags[:-1]:
        return {}
    path = Path(flags[flags.index("--config") + 1])
    try:
        with path.open("rb") as file:  # the error for a stream quotes no line, which might hold a key
            options = yaml.safe_load(file)
    except (OSError, yaml.YAMLError) as error:
        raise FlinchError(f"The engine's --config {path} cannot be read: {error}") from None
    if not isinstance(options, dict):
        raise FlinchError(f"The engine's --config {path} must map options to values.")
    return {_name(f"--{key}"): value for key, value in options.items()}


def _with_layer(flags: Sequence[str], filed: object, layer: int) -> list[str]:
    """The user's flags, with every --additional-config among them joined to ours: vLLM keeps only the last."""
    config = _json_object(filed)
    dotted: dict[str, str] = {}
    others = []
    remaining = iter(flags)
    for flag in remaining:
        if _name(flag) != ADDITIONAL:
            others.append(flag)
            continue
        spelling, equals, attached = flag.partition("=")
        value = attached if equals else next(remaining, None)
        if value is None:
            raise FlinchError(f"{spelling} needs a value.")
        if key := spelling.partition(".")[2]:
            dotted[key] = f"{dotted[key]},{value}" if key.endswith("+") and key in dotted else value
        else:
            config |= _json_object(value)
    if settings.NAME in {*config, *(key.partition(".")[0] for key in dotted)}:
        raise FlinchError(f'Flinch sets "{settings.NAME}" in {ADDITIONAL} itself: the layer comes from the bundle.')

    config[settings.NAME] = {"layer": layer}
    if not dotted:
        return [ADDITIONAL, json.dumps(config), *others]
    # Dotted values have a syntax of their own (80g, key+), so vLLM is left to read them, and it joins only that form.
    if awkward := [key for key in config if set(key) & set(".=+")]:
        raise FlinchError(f"The key {awkward[0]!r} has no dotted form. Give all of {ADDITIONAL} as one JSON object.")
    pairs = [*((key, json.dumps(value)) for key, value in config.items()), *dotted.items()]
    return [*(f"{ADDITIONAL}.{key}={value}" for key, value in pairs), *others]


def _json_object(value: object) -> dict[str, Any]:
    with suppress(json.JSONDecodeError):
        parsed = json.loads(value) if isinstance(value, str) else value
        if isinstance(parsed, dict):
            return dict(parsed)
    raise FlinchError(f"{ADDITIONAL} must be a JSON object.")


def _plugins(environ: Mapping[str, str]) -> list[str]:
    """VLLM_PLUGINS admits only what it names, so where it was unset it must now name all that loaded by default."""
    if "VLLM_PLUGINS" in environ:
        names = environ["VLLM_PLUGINS"].split(",")
    else:
        installed = entry_points()
        groups = {group for group in installed.groups if group.startswith("vllm.")} - {"vllm.endpoint_plugins"}
        found = {plugin.name for group in groups for plugin in installed.select(group=group)}
        names = sorted(found - {"lora_hf_hub_resolver"})  # which takes being named as consent to download adapters
    return list(dict.fromkeys([*filter(None, names), settings.NAME]))
