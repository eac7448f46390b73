"""Prometheus metrics. Labels come from the config and the engines, never from a request, so they are bounded."""

from collections.abc import Iterable, Mapping
from itertools import product
from typing import Literal, get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, ProcessCollector, disable_created_metrics

from flinch_core.policy import REASONS, Policy, Verdict

Cause = Literal[
    "not_ready", "engine_error", "engine_rejected", "no_signal", "too_large", "timeout", "client_disconnect"
]

disable_created_metrics()  # type: ignore[no-untyped-call]


class Metrics:
    def __init__(self) -> None:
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
        self.config_valid = Gauge("flinch_config_valid", "0 while a bad edit is being ignored.", registry=registry)

    def declare(self, models: Iterable[str], domains: Mapping[str, Policy]) -> None:
        """Start each series at zero, or Prometheus's rate() would miss its first event."""
        self._threshold.clear()
        for model in models:
            for cause in get_args(Cause):
                self._failures.labels(model, cause)
            for domain, policy in domains.items():
                self._declare_domain(model, domain, policy)

    def _declare_domain(self, model: str, domain: str, policy: Policy) -> None:
        enforced = _text(not policy.shadow)
        self._threshold.labels(model, domain).set(policy.threshold)
        self._expected_wrong.labels(model, domain, enforced)
        for action, reasons in REASONS.items():
            may_reprompt = policy.tries_again or (action == "refuse" and not policy.shadow)
            for reason, reprompted in product(reasons, {False, may_reprompt}):
                self._responses.labels(model, domain, action, reason, _text(reprompted), enforced)

    def count(self, model: str, verdict: Verdict) -> None:
        domain, enforced = verdict.domain, _text(verdict.enforced)
        self._responses.labels(model, domain, verdict.action, verdict.reason, _text(verdict.reprompted), enforced).inc()
        if verdict.action == "pass" and verdict.confidence is not None:
            self._expected_wrong.labels(model, domain, enforced).inc(1 - verdict.confidence)

    def fail(self, model: str, cause: Cause) -> None:
        self._failures.labels(model, cause).inc()


def _text(flag: bool) -> str:
    return "true" if flag else "false"
