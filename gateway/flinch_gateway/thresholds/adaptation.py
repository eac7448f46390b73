"""Online adaptation: each new label moves the threshold of a domain that has `adapt`."""

from collections.abc import Iterable, Mapping

from sqlalchemy import Connection

from flinch_core.bundle.manifest import Manifest
from flinch_core.gating.thresholds import calibration_key
from flinch_gateway.store import threshold_history
from flinch_gateway.store.labels import Label
from flinch_gateway.thresholds.domains import DomainThreshold


def adapt(
    connection: Connection,
    labels: Iterable[Label],
    thresholds: Mapping[str, DomainThreshold],
    manifests: Mapping[str, Manifest],
) -> None:
    groups: dict[tuple[str, str], list[Label]] = {}
    for label in labels:
        if label.score is not None and (key := calibration_key(label.bundle or "", label.basis)) in manifests:
            groups.setdefault((label.domain, key), []).append(label)
    for (domain, key), group in sorted(groups.items()):  # one order for all replicas, so they cannot deadlock
        dial = thresholds.get(domain)
        if dial and (group := [label for label in group if dial.learns_from(label.source)]):
            threshold_history.adapt(connection, dial, key, dial.tune(key, manifests[key]).threshold, group)
