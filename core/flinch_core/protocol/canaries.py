"""Proves that an engine runs the model and layer that its bundle was trained on."""

import numpy as np

from flinch_core.bundle.manifest import Canary, Manifest
from flinch_core.errors import NoSignal, train_hint
from flinch_core.protocol.client import EngineClient
from flinch_core.types import Row

# Other hardware and number formats stay well below this, and a neighbouring layer lands well above it.
TOLERANCE = 0.08
LOOKS = 24  # during an upgrade, one URL can lead to engines with different bundles
SECONDS = 300


def deviation(expected: list[Row], actual: list[Row]) -> float:
    """The root mean square error, with each column in units of its own spread. Infinite if the rows do not line up."""
    try:
        want, got = np.array(expected, float), np.array(actual, float)
    except (TypeError, ValueError):
        return np.inf
    if want.shape != got.shape or not np.isfinite(got).all():
        return np.inf
    return float(np.sqrt(np.mean(((got - want) / (want.std(axis=0) + 1e-3)) ** 2)))


async def measure(engine: EngineClient, bundle: str, manifest: Manifest) -> float:
    actual = [row for canary in manifest.canaries for row in await _score(engine, bundle, canary)]
    return deviation([row for canary in manifest.canaries for row in canary.rows], actual)


async def _score(engine: EngineClient, bundle: str, canary: Canary) -> list[Row]:
    for _ in range(LOOKS):
        signal = await engine.score(canary.messages, canary.reply, seconds=SECONDS, date=canary.date)
        if signal.get("bundle") == bundle:
            return signal.get("rows") or []
    raise NoSignal("The engine scores with another bundle than its handshake names.")


async def verify(engine: EngineClient, model: str, bundle: str, manifest: Manifest) -> None:
    if (error := await measure(engine, bundle, manifest)) > TOLERANCE:
        raise NoSignal(
            f"{model} does not reproduce the canaries of the bundle for {manifest.model} (off by {error:.2f}, where "
            f"{TOLERANCE} is allowed): its weights, quantisation or chat template differ. {train_hint(model)}"
        )
