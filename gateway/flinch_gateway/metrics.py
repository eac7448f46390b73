"""Prometheus metrics. Labels come from the config and the engines, never from a request, so they are bounded."""

from collections.abc import Mapping
from typing import Literal, get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, ProcessCollector, disable_created_metrics

from flinch_core.policy import REASONS, Policy, Verdict

Cause = Literal["not_ready", "engine_error", "engine_rejected", "no_signal", "client_disconnect"]

disable_created_metrics()  # type: ignore[no-untyped-call]


class Metrics:
    def __init__(self, domains: Mapping[str, Policy]) -> None:
        self._domains = domains
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._responses = Counter(
            "flinch_responses",
            "Judged replies, one for each choice.",
            ["model", "domain", "action", "reason", "reprompted", "enforced"],
            registry=registry,
        )
        self._expected_wrong = Counter(
            "flinch_expected_confident_wrong",
            "The sum of 1 - confidence over answers that passed as confident.",
            ["model", "domain", "enforced"],
            registry=registry,
        )
        self._failures = Counter(
            "flinch_failures", "Accepted requests that ended with no verdict.", ["model", "cause"], registry=registry
        )
        self._threshold = Gauge(
            "flinch_threshold", "The confidence that an answer needs to pass.", ["model", "domain"], registry=registry
        )

    def add_model(self, model: str) -> None:
        """Start each series at zero, or Prometheus's rate() would miss its first event."""
        for cause in get_args(Cause):
            self._failures.labels(model, cause)
        for domain, policy in self._domains.items():
            enforced = not policy.shadow
            self._threshold.labels(model, domain).set(policy.threshold)
            self._expected_wrong.labels(model, domain, _text(enforced))
            for action, reasons in REASONS.items():
                reprompted = enforced and action == "refuse"
                for reason in reasons:
                    self._responses.labels(model, domain, action, reason, _text(reprompted), _text(enforced))

    def count(self, model: str, verdict: Verdict) -> None:
        domain, enforced = verdict.domain, _text(verdict.enforced)
        self._responses.labels(model, domain, verdict.action, verdict.reason, _text(verdict.reprompted), enforced).inc()
        if verdict.action == "pass" and verdict.confidence is not None:
            self._expected_wrong.labels(model, domain, enforced).inc(1 - verdict.confidence)

    def fail(self, model: str, cause: Cause) -> None:
        self._failures.labels(model, cause).inc()


def _text(flag: bool) -> str:
    return "true" if flag else "false"
