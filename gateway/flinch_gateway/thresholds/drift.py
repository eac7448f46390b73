"""How far each domain's recent confidences are from its calibration data."""

import time
from collections.abc import Mapping

from sqlalchemy import Connection

from flinch_core.bundle.manifest import Manifest
from flinch_core.gating import thresholds
from flinch_gateway.store import decisions
from flinch_gateway.store.retention import DAY
from flinch_gateway.thresholds.domains import DomainThreshold

MIN_PAUSE_SECONDS = 2
ANSWERS = range(200, 501)

Drift = dict[tuple[str, str], tuple[float, int]]  # by domain and bundle, with its number of answers


def measure(
    connection: Connection, domains: Mapping[str, DomainThreshold], manifests: Mapping[str, Manifest]
) -> tuple[Drift, float]:
    """The drift, and the seconds to wait before measuring again so that this takes at most 1% of a core."""
    start, found = time.thread_time(), {}
    for domain, dial in domains.items():
        for bundle, manifest in manifests.items():
            table = dial.setting.table(bundle, manifest)
            recent = decisions.scores(connection, domain, bundle, time.time() - DAY, ANSWERS[-1])
            if thresholds.size(table) and len(recent) in ANSWERS:
                confidence = dial.setting.scaled(bundle, (score for _, score in recent))
                found[domain, bundle] = thresholds.drift(table, confidence), len(recent)
    return found, max(MIN_PAUSE_SECONDS, 100 * (time.thread_time() - start))
