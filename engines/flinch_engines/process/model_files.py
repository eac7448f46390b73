"""A model's files, from a folder or the Hugging Face hub."""

import json
import logging
from pathlib import Path
from typing import Any

from huggingface_hub import constants, hf_hub_download, snapshot_download
from huggingface_hub.errors import DryRunError, EntryNotFoundError
from huggingface_hub.utils.tqdm import disable_progress_bars

from flinch_core.bundle.manifest import Fingerprint
from flinch_core.errors import FlinchError
from flinch_engines import model_shape
from flinch_engines.process import preflight

_FILES: dict[str, Any] = {
    "allow_patterns": ["*.json", "*.jinja", "*.model", "*.txt", "*.safetensors"],
    "ignore_patterns": ["*/*", "consolidated*"],  # the same weights in other formats
}

log = logging.getLogger("flinch")


def _path(model: str, name: str) -> Path:
    return Path(model, name) if Path(model).is_dir() else Path(hf_hub_download(model, name))


def read(model: str, name: str) -> str | None:
    """The text of a file that a model need not have."""
    try:
        return _path(model, name).read_text(encoding="utf-8")
    except (OSError, EntryNotFoundError):
        return None


def fingerprint(model: str) -> Fingerprint:
    try:
        return model_shape.fingerprint(model, json.loads(_path(model, "config.json").read_bytes()))
    except (OSError, ValueError) as error:
        raise FlinchError(
            f"{model} is neither a model folder nor a model on the hub that can be read: {error}"
        ) from None


def fetch(model: str, on_gpu: bool) -> None:
    """Download the model, showing progress, unless it will not fit."""
    memory = None if on_gpu else preflight.free_memory()
    if Path(model).is_dir():
        weights, missing = sum(file.stat().st_size for file in Path(model).glob("*.safetensors")), 0
    else:
        try:
            with disable_progress_bars():
                files = snapshot_download(model, dry_run=True, **_FILES)
        except DryRunError:
            return  # offline: the engine loads what is cached, or names what is missing
        weights = sum(file.file_size for file in files)
        missing = sum(file.file_size for file in files if file.will_download)
    disk = preflight.free_disk(Path(constants.HF_HUB_CACHE))
    if problem := preflight.shortage(model, weights, missing, memory, disk):
        raise FlinchError(problem)
    if missing:
        log.info("Downloading %s (%.1f GB).", model, missing / preflight.GB)
        try:
            snapshot_download(model, **_FILES)
        except OSError as error:
            raise FlinchError(f"The download of {model} failed. Run this again to resume it. {error}") from None
