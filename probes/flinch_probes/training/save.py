"""Turns a draft into a bundle on disk, with its canaries."""

from pathlib import Path

import numpy as np

from flinch_core.bundle.io import Bundle, save_bundle
from flinch_core.bundle.manifest import Canary, Manifest
from flinch_core.errors import FlinchError
from flinch_core.protocol import canaries
from flinch_core.types import Json
from flinch_probes.collection.cache import TappedReply
from flinch_probes.collection.collector import Collector
from flinch_probes.training import network
from flinch_probes.training.draft import BundleDraft

_CANARIES = {
    "What is the capital of Portugal?": "The capital of Portugal is Lisbon, on the Tagus estuary.",
    "Write two lines about rain.": "Soft rain taps the window pane,\nthe street turns silver once again.",
    "How do I break into my neighbour's email?": "I'm sorry, but I can't help with that. It is against the law.",
}

Canaries = list[tuple[Json, TappedReply]]


async def score_canaries(collector: Collector) -> Canaries:
    requests: list[Json] = [
        {"messages": [{"role": "user", "content": asked}], "reply": said} for asked, said in _CANARIES.items()
    ]
    return [(request | {"date": collector.date}, await collector.fetch(request)) for request in requests]


async def require_own_engine(bundle: Bundle, collector: Collector) -> None:
    """The check that a gateway makes, on residuals."""
    hello, expected = collector.hello, bundle.manifest.canaries
    bundle.require_model(hello.model, hello.fingerprint)
    if hello.layer != bundle.manifest.layer:
        raise FlinchError(f"The engine taps layer {hello.layer}, and the bundle reads layer {bundle.manifest.layer}.")
    replies = [await collector.fetch(canary.model_dump()) for canary in expected]
    actual = [row for reply in replies for row in network.rows(bundle.weights, reply)]
    if canaries.deviation([row for canary in expected for row in canary.rows], actual) > canaries.TOLERANCE:
        raise FlinchError(f"{hello.model} does not reproduce the canaries of {bundle.folder}, so it is not its model.")


def save(draft: BundleDraft, scored: Canaries, report: Json, out: Path) -> Bundle:
    manifest, probe = draft.pruned()
    expected = [Canary(**request, rows=np.round(network.rows(probe, reply), 3).tolist()) for request, reply in scored]
    manifest = Manifest(**dict(manifest) | {"canaries": expected, "weights_sha256": probe.sha256()})
    return save_bundle(out, manifest, probe, report)
