"""Where bundles and caches live."""

import json
import os
from pathlib import Path
from urllib.parse import quote

from flinch_core.bundle.io import MANIFEST, REPORT, Bundle
from flinch_core.errors import FlinchError, train_hint
from flinch_core.types import Json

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


def judge_journal() -> Path:
    return _home("XDG_CACHE_HOME", ".cache") / "judge.jsonl"


def find_bundle(model: str) -> Path:
    """The user's own comes before the one that ships."""
    for folder in trained_bundle(model), SHIPPED / _slug(model):
        if folder.is_dir():
            return folder
    raise FlinchError(f"There is no bundle for {model}. If you have one, name it with --probe. {train_hint(model)}")


def load(name: str) -> Bundle:
    """From a bundle's folder, or a model's name."""
    return Bundle.load(Path(name) if (Path(name) / MANIFEST).exists() else find_bundle(name))


def read_report(bundle: Bundle) -> Json:
    try:
        report: Json = json.loads((bundle.folder / REPORT).read_bytes())
        return report | {"test": dict(report["test"]), "seen": set(report["seen"].split())}
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise FlinchError(f"{bundle.folder / REPORT} cannot be read: {error}") from None
