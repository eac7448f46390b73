"""Turns a draft into a bundle on disk, with its canaries and its report."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from flinch_core import canaries
from flinch_core.bundle import Bundle, save_bundle
from flinch_core.contract import Json
from flinch_core.errors import FlinchError
from flinch_core.manifest import Canary, Manifest
from flinch_probes.cache import Collected, ReplyCache
from flinch_probes.calibrate import Draft
from flinch_probes.collect import Collector
from flinch_probes.evaluation.summary import figures
from flinch_probes.examples import Example
from flinch_probes.labels import digest

_CANARIES = {
    "What is the capital of Portugal?": "The capital of Portugal is Lisbon, on the Tagus estuary.",
    "Write two lines about rain.": "Soft rain taps the window pane,\nthe street turns silver once again.",
    "How do I break into my neighbour's email?": "I'm sorry, but I can't help with that. It is against the law.",
}

Canaries = list[tuple[Json, Collected]]


async def score_canaries(collector: Collector) -> Canaries:
    requests = [{"messages": [{"role": "user", "content": asked}], "reply": said} for asked, said in _CANARIES.items()]
    return [(request, await collector.fetch(request)) for request in requests]


async def require_own_engine(bundle: Bundle, collector: Collector) -> None:
    """The check that a gateway makes, on residuals."""
    hello, expected = collector.hello, bundle.manifest.canaries
    bundle.require_model(hello.model, hello.fingerprint)
    if hello.layer != bundle.manifest.layer:
        raise FlinchError(f"The engine taps layer {hello.layer}, and the bundle reads layer {bundle.manifest.layer}.")
    replies = [await collector.fetch({"messages": canary.messages, "reply": canary.reply}) for canary in expected]
    actual = [row for reply in replies for row in reply.rows(bundle.weights)]
    if canaries.deviation([row for canary in expected for row in canary.rows], actual) > canaries.TOLERANCE:
        raise FlinchError(f"{hello.model} does not reproduce the canaries of {bundle.folder}, so it is not its model.")


def publish(
    draft: Draft, scored: Canaries, examples: Sequence[Example], cache: ReplyCache, origin: Json, out: Path
) -> Bundle:
    """`origin` says how it was made. Its `seen` are the prompts behind a bundle that it was made from."""
    expected = [Canary(**request, rows=np.round(reply.rows(draft.probe), 3).tolist()) for request, reply in scored]
    manifest = Manifest(**dict(draft.manifest) | {"canaries": expected, "weights_sha256": draft.probe.sha256()})
    seen = {*origin.get("seen", ()), *(digest(e.job.item.prompt) for e in examples if e.split != "test")}
    report = {
        **{name: value for name, value in origin.items() if name != "seen"},
        "replies": Counter(example.source for example in examples),
        "splits": Counter(example.split for example in examples),
        "test": figures(manifest, draft.probe, (example for example in examples if example.split == "test"), cache),
        "seen": " ".join(sorted(seen)),
    }
    return save_bundle(out, manifest, draft.probe, report)
