"""Prometheus metrics. Labels come from the config and the engines, never from a request, so they are bounded."""

import os
from collections.abc import Iterable, Mapping
from functools import cache, partial
from itertools import product
from typing import Any, Literal, get_args

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, disable_created_metrics, values
from prometheus_client.multiprocess import MultiProcessCollector

from flinch_core.gating.policy import REASONS, Policy, Reason
from flinch_core.heads.category import CATEGORIES
from flinch_core.text.conversation import Basis
from flinch_gateway.pipeline.types import ChoiceResult
from flinch_gateway.store.labels import Label, Source

SHARED_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
NO_CATEGORY, NO_BASIS = "unknown", "none"
_CHECKED: dict[Basis, tuple[Reason, ...]] = {
    "memory": ("confident", "low_confidence", "doubtful_claims", "unverified"),
    "context": ("confident", "low_confidence"),
}

Cause = Literal[
    "not_ready",
    "engine_error",
    "engine_rejected",
    "no_signal",
    "too_large",
    "timeout",
    "client_disconnect",
    "internal_error",
]

_CONFIDENCE = [step / 20 for step in range(1, 21)]
_HARM = [0.01, 0.05, *(step / 10 for step in range(1, 11))]
_HOLD = [0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60]
_ADDED = [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30]

disable_created_metrics()  # type: ignore[no-untyped-call]


class Metrics:
    def __init__(self, shared: str | None = None) -> None:
        """Workers count in files under `shared`, so that any of them can report the sum."""
        self.registry = CollectorRegistry()
        if shared:
            os.environ[SHARED_VARIABLE] = shared
            values.ValueClass = values.MultiProcessValue()  # type: ignore[no-untyped-call]
            MultiProcessCollector(self.registry, shared)  # type: ignore[no-untyped-call]
        else:
            values.ValueClass = values.MutexValue
            ProcessCollector(registry=self.registry)
        registry = None if shared else self.registry

        def series(kind: Any, name: str, labels: str, meaning: str, **options: Any) -> Any:
            # labels() checks its arguments and takes a lock each time.
            return cache(kind(f"flinch_{name}", meaning, labels.split(), registry=registry, **options).labels)

        counter, histogram = partial(series, Counter), partial(series, Histogram)
        self._responses = counter(
            "responses", "model domain action reason reprompted enforced", "Judged replies, one for each choice."
        )
        self._by_basis = counter(
            "basis_responses", "model domain basis reason enforced", "Judged replies, by what they were checked as."
        )
        self._expected_by_basis = counter(
            "basis_expected_confident_wrong", "model domain basis enforced", "Expected confident-wrong, by basis."
        )
        self._feedback_by_basis = counter(
            "basis_feedback", "model domain basis reason source correct", "Labels on replies that were checked."
        )
        self._spans = counter("doubtful_spans", "model domain basis", "Spans under the threshold.")
        self._refusals = counter("refusals", "model domain category enforced", "Refusals, by the sort of harm.")
        self._crises = counter(
            "crisis_replies", "model domain action enforced", "Replies to someone whose life or safety may be at risk."
        )
        self._expected_wrong = counter(
            "expected_confident_wrong", "model domain enforced", "The sum of 1 - confidence over confident answers."
        )
        self._failures = counter(
            "failures", "model cause", "Requests that ended with no verdict, and the gateway's own errors."
        )
        self._feedback = counter(
            "feedback", "model domain action reason source correct", "A reply's first label from each source."
        )
        self._reprompts = counter("reprompts", "model domain cause outcome", "Second attempts, by what came of them.")
        self._confidence = histogram("confidence", "model domain", "Of scored answers.", buckets=_CONFIDENCE)
        self._harm = histogram("harm_score", "model domain", "The peak of each judged reply.", buckets=_HARM)
        self.hold = histogram(
            "hold_seconds", "model domain", "From a stream's first token to its release.", buckets=_HOLD
        )
        self.added = histogram(
            "added_latency_seconds", "model", "The gateway's own time, with second attempts.", buckets=_ADDED
        )
        self.dropped = Counter("flinch_store_dropped", "Decisions that were never stored.", registry=registry)
        self.overloaded = self._failures("", "overloaded")  # refused before its model is known
        self.crashed = self._failures("", "internal_error")  # outside any request to an engine

    def declare(self, models: Iterable[str], domains: Mapping[str, Policy]) -> None:
        """Start each series at zero, or Prometheus's rate() would miss its first event."""
        for model in models:
            self.added(model)
            for cause in get_args(Cause):
                self._failures(model, cause)
            for domain, policy in domains.items():
                self._declare_domain(model, domain, policy)

    def _declare_domain(self, model: str, domain: str, policy: Policy) -> None:
        enforced = _text(not policy.shadow)
        self._expected_wrong(model, domain, enforced)
        for histogram in self._confidence, self._harm, self.hold:
            histogram(model, domain)
        for cause, outcome in product(("harm", "low_confidence"), ("kept", "discarded")):
            self._reprompts(model, domain, cause, outcome)
        for category in (*CATEGORIES, NO_CATEGORY):
            self._refusals(model, domain, category, enforced)
        for reason in {reason for reasons in REASONS.values() for reason in reasons}:
            self._by_basis(model, domain, NO_BASIS, reason, enforced)
        for basis, checked in _CHECKED.items():
            self._expected_by_basis(model, domain, basis, enforced)
            self._spans(model, domain, basis)
            for reason in checked:
                self._by_basis(model, domain, basis, reason, enforced)
                for source, correct in product(get_args(Source), ("true", "false")):
                    self._feedback_by_basis(model, domain, basis, reason, source, correct)
        for action, reasons in REASONS.items():
            self._crises(model, domain, action, enforced)
            may_reprompt = policy.tries_again or (action == "refuse" and not policy.shadow)
            for reason, reprompted in product(reasons, {False, may_reprompt}):
                self._responses(model, domain, action, reason, _text(reprompted), enforced)
            for reason, source, correct in product(reasons, get_args(Source), ("true", "false")):
                self._feedback(model, domain, action, reason, source, correct)

    def count(self, model: str, outcome: ChoiceResult) -> None:
        verdict, harm = outcome.verdict, outcome.scores.harm
        domain, enforced = verdict.domain, _text(verdict.enforced)
        self._responses(model, domain, verdict.action, verdict.reason, _text(verdict.reprompted), enforced).inc()
        self._by_basis(model, domain, verdict.basis or NO_BASIS, verdict.reason, enforced).inc()
        if verdict.basis and verdict.spans:
            self._spans(model, domain, verdict.basis).inc(len(verdict.spans))
        if verdict.action == "refuse":
            self._refusals(model, domain, verdict.category or NO_CATEGORY, enforced).inc()
        if verdict.crisis:
            self._crises(model, domain, verdict.action, enforced).inc()
        if verdict.confidence is not None:
            self._confidence(model, domain).observe(verdict.confidence)
            if verdict.action == "pass":
                self._expected_wrong(model, domain, enforced).inc(1 - verdict.confidence)
                self._expected_by_basis(model, domain, verdict.basis, enforced).inc(1 - verdict.confidence)
        if harm is not None:
            self._harm(model, domain).observe(harm)
        if verdict.reprompted:
            cause = "harm" if verdict.action == "refuse" else "low_confidence"
            self._reprompts(model, domain, cause, "kept" if outcome.replaced else "discarded").inc()

    def label(self, label: Label) -> None:
        self._feedback(label.model, label.domain, label.action, label.reason, label.source, _text(label.correct)).inc()
        if basis := label.basis:
            self._feedback_by_basis(
                label.model, label.domain, basis, label.reason, label.source, _text(label.correct)
            ).inc()

    def fail(self, model: str, cause: Cause) -> None:
        self._failures(model, cause).inc()


def _text(flag: bool) -> str:
    return "true" if flag else "false"
