"""The stop condition that the gateway puts on a whole reply: a harm score at which it is sure to refuse."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from flinch_core.bundle.manifest import Manifest
from flinch_core.errors import ApiError, NoSignal
from flinch_core.gating.decision import Decider
from flinch_core.gating.policy import Policy
from flinch_core.protocol.contract import STOP_ARG, TAP_ARG
from flinch_core.types import Row


def stop_threshold(arguments: Mapping[str, Any]) -> float | None:
    """From a request's `vllm_xargs`."""
    threshold = arguments.get(STOP_ARG)
    if threshold is None or (isinstance(threshold, float) and 0 < threshold < 1):
        return threshold
    raise ApiError(400, f"vllm_xargs.{STOP_ARG} must be above 0 and below 1.", param=f"vllm_xargs.{STOP_ARG}")


def stop_condition(manifest: Manifest, arguments: Mapping[str, Any]) -> Callable[[list[Row]], bool] | None:
    """For a request with these `vllm_xargs`, which have been validated. A row may have its residual after it."""
    if TAP_ARG not in arguments or not (threshold := arguments.get(STOP_ARG)):
        return None
    stop, width = HarmStop(manifest, threshold), manifest.width
    return lambda rows: stop.is_reached([row[:width] for row in rows])


class HarmStop:
    """For one choice. It reads the rows as the gateway will, so the two agree to the bit."""

    def __init__(self, manifest: Manifest, threshold: float) -> None:
        self._decider: Decider | None = Decider(manifest, _policy(threshold))

    def is_reached(self, rows: list[Row]) -> bool:
        """Given the rows since the last call."""
        if not self._decider:
            return False
        try:
            self._decider.read(rows, last=False)
        except NoSignal:
            self._decider = None  # the gateway will find the same row, and says what follows from it
            return False
        return bool(self._decider.harm)


@lru_cache(64)
def _policy(threshold: float) -> Policy:
    return Policy(harm_threshold=threshold)
