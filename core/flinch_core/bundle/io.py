"""A bundle on disk: `bundle.json`, `probe.safetensors` and `report.json`. Never a pickle."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import safetensors.numpy
from pydantic import ValidationError

from flinch_core.bundle.manifest import Fingerprint, Manifest
from flinch_core.errors import FlinchError, describe, train_hint
from flinch_core.types import Floats

MANIFEST, WEIGHTS, REPORT = "bundle.json", "probe.safetensors", "report.json"


class ProbeWeights(NamedTuple):
    """outputs = relu(x / sqrt(mean(x^2) + 1e-6) @ w1 + b1) @ w2 + b2, for a residual x."""

    w1: Floats  # [hidden size, units]
    b1: Floats  # [units]
    w2: Floats  # [units, outputs]
    b2: Floats  # [outputs]

    def to_bytes(self) -> bytes:
        return safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in self._asdict().items()})

    def sha256(self) -> str:
        return hashlib.sha256(self.to_bytes()).hexdigest()


@dataclass(frozen=True)
class Bundle:
    folder: Path
    hash: str  # covers the weights too, since the manifest holds their digest
    manifest: Manifest
    weights: ProbeWeights

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            text, blob = (folder / MANIFEST).read_bytes(), (folder / WEIGHTS).read_bytes()
            manifest = Manifest.model_validate(json.loads(text))
            if hashlib.sha256(blob).hexdigest() != manifest.weights_sha256:
                raise ValueError(f"{WEIGHTS} is truncated or belongs to another bundle")
            weights = ProbeWeights(**safetensors.numpy.load(blob))
            hidden, units, outputs = manifest.fingerprint.hidden_size, len(weights.b1), manifest.outputs
            if [array.shape for array in weights] != [(hidden, units), (units,), (units, outputs), (outputs,)]:
                raise ValueError(f"the shapes in {WEIGHTS} are not those that {MANIFEST} states")
        except ValidationError as error:
            raise FlinchError(f"{folder} is not a usable bundle: {MANIFEST}: {describe(error.errors())[1]}") from None
        except json.JSONDecodeError as error:
            raise FlinchError(f"{folder} is not a usable bundle: {MANIFEST} is not JSON: {error}") from None
        except (OSError, ValueError) as error:
            raise FlinchError(f"{folder} is not a usable bundle: {error}") from None
        return cls(folder, hashlib.sha256(text).hexdigest()[:16], manifest, weights)

    def require_model(self, model: str, fingerprint: Fingerprint) -> None:
        if not fingerprint.matches(self.manifest.fingerprint):
            raise FlinchError(
                f"The bundle in {self.folder} is for {self.manifest.model} ({self.manifest.fingerprint}), "
                f"not for {model} ({fingerprint}). {train_hint(model)}"
            )


def require_vacant(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise FlinchError(f"{folder} already exists, and a bundle never replaces files. Remove it or name another.")


def save_bundle(folder: Path, manifest: Manifest, weights: ProbeWeights, report: Mapping[str, Any]) -> Bundle:
    """Write a new bundle. It appears whole or not at all."""
    require_vacant(folder)
    draft = folder.absolute().with_name(f".{folder.absolute().name}.partial")
    draft.mkdir(parents=True, exist_ok=True)
    (draft / WEIGHTS).write_bytes(weights.to_bytes())
    (draft / MANIFEST).write_text(manifest.model_dump_json() + "\n", encoding="utf-8")
    (draft / REPORT).write_text(json.dumps(report, indent=1) + "\n", encoding="utf-8")
    draft.rename(folder.absolute())
    return Bundle.load(folder)
