"""Where bundles and caches live."""

import os
from pathlib import Path
from urllib.parse import quote

from flinch_core.errors import FlinchError, train_hint

SHIPPED = Path(__file__).parent / "bundles"


def _slug(model: str) -> str:
    name = str(Path(model).resolve()) if Path(model).is_dir() else model.lower()
    return quote(name.strip("/").replace("/", "--"), safe="")


def _home(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default) / "flinch"


def trained_bundle(model: str) -> Path:
    return _home("XDG_DATA_HOME", ".local/share") / "bundles" / _slug(model)


def reply_cache(model: str, engine: str, layer: int) -> Path:
    return _home("XDG_CACHE_HOME", ".cache") / f"{_slug(model)}.{engine}.{layer}.sqlite"


def find_bundle(model: str) -> Path:
    """The user's own comes before the one that ships."""
    for folder in trained_bundle(model), SHIPPED / _slug(model):
        if folder.is_dir():
            return folder
    raise FlinchError(f"There is no bundle for {model}. If you have one, name it with --probe. {train_hint(model)}")
