"""The names under which the tap's settings reach vLLM's processes."""

import os
from importlib.metadata import version
from pathlib import Path

from flinch_core.errors import FlinchError

SERIES = "0.36"
NAME = "flinch"  # of the endpoint plugin, and of our section of --additional-config
EXTENSION = "flinch_engines.vllm_plugin.worker.Extension"
SCHEDULER = "flinch_engines.vllm_plugin.worker.make_scheduler"

# vLLM hashes --additional-config into its compile cache key. The layer shapes the compiled graph, so it goes there.
# These two do not, and a new probe should not cost a compilation.
PROBE_VARIABLE = "FLINCH_PROBE"
RESIDUALS_VARIABLE = "FLINCH_ALLOW_RESIDUALS"

COMMAND_HINT = "`flinch engine MODEL --print-command` prints a complete command."


def probe_folder() -> Path | None:
    folder = os.environ.get(PROBE_VARIABLE)
    return Path(folder) if folder else None


def allows_residuals() -> bool:
    value = os.environ.get(RESIDUALS_VARIABLE) or "0"
    if value not in ("0", "1"):
        raise FlinchError(f"{RESIDUALS_VARIABLE} must be 0 or 1, not {value!r}.")
    return value == "1"


def tapped_layer(additional_config: object) -> int:
    section = additional_config.get(NAME) if isinstance(additional_config, dict) else None
    layer = section.get("layer") if isinstance(section, dict) else None
    if type(layer) is not int:
        raise FlinchError(f'Flinch needs --additional-config \'{{"{NAME}": {{"layer": N}}}}\'. {COMMAND_HINT}')
    return layer


def require_supported_vllm() -> None:
    installed = version("vllm")
    if not installed.startswith(f"{SERIES}."):
        raise FlinchError(f"Flinch needs vLLM {SERIES}.*, and this is vLLM {installed}. Install 'vllm=={SERIES}.*'.")
