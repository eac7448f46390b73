"""Gauges, read at each scrape from what is in force. Every worker has the same, so they are not summed."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from prometheus_client.metrics_core import GaugeMetricFamily
from prometheus_client.registry import Collector

from flinch_core.gating.thresholds import calibrations

if TYPE_CHECKING:
    from flinch_gateway.state import GatewayState


class Gauges(Collector):
    def __init__(self, gateway: "GatewayState") -> None:
        self._gateway = gateway

    def collect(self) -> Iterator[GaugeMetricFamily]:
        gateway = self._gateway
        yield GaugeMetricFamily("flinch_config_valid", "0 while a bad edit is being ignored.", gateway.config_valid)
        yield GaugeMetricFamily("flinch_store_up", "0 while the store is failing.", gateway.store.up)
        engines = GaugeMetricFamily("flinch_engine_up", "1 while it gets requests.", labels=["engine", "model"])
        for replica in gateway.pool.replicas:
            engines.add_metric([replica.name, replica.model or ""], replica.ready)
        if not gateway.pool.replicas:  # the gateway's own engine is being started again
            engines.add_metric(["The engine", next(iter(gateway.pool.models), "")], 0)
        yield engines
        meaning = "Audit answers that the store has ever deleted with no label."
        expired = GaugeMetricFamily("flinch_audit_expired_unlabelled", meaning, labels=["domain"])
        for domain in gateway.thresholds.domains:
            expired.add_metric([domain], gateway.store.expiry.unlabelled.get(domain, 0))
        yield expired
        families = {
            name: GaugeMetricFamily(f"flinch_{name}", meaning, labels=["model", "domain"])
            for name, meaning in _BY_DOMAIN.items()
        }
        for model, bundles in gateway.pool.bundles().items():
            for domain, dial in gateway.thresholds.domains.items():
                # While a model has two bundles, each figure is the worse of theirs.
                drifts = (gateway.store.drift.get((domain, bundle), (0, 0)) for bundle in bundles)
                figures = dict(zip(("drift", "drift_answers"), max(drifts, default=(0, 0)), strict=True))
                figures["threshold"] = dial.strictest(bundles)
                if target := dial.setting.max_confident_wrong:
                    figures |= {
                        "target_confident_wrong": target,
                        "target_met": dial.problems.keys().isdisjoint(calibrations(bundles)),
                    }
                for name, value in figures.items():
                    families[name].add_metric([model, domain], value)
        yield from families.values()


_BY_DOMAIN = {
    "threshold": "The confidence that an answer needs to pass.",
    "target_confident_wrong": "The domain's max_confident_wrong.",
    "target_met": "0 if no threshold meets the target on the calibration data.",
    "drift": "The Kolmogorov-Smirnov distance of recent confidences from the calibration data.",
    "drift_answers": "The answers that the drift rests on.",
}
