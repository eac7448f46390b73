"""Decides on one reply from its rows. Rows are taken one at a time, so chunk boundaries never change the result."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

from flinch_core.bundle.manifest import Manifest
from flinch_core.gating.alarms import Alarm, alarm_for, logit
from flinch_core.gating.checks import Reply, check
from flinch_core.gating.policy import Action, Policy, Reason
from flinch_core.gating.scores import Scores
from flinch_core.gating.spans import Span, spans_of
from flinch_core.gating.thresholds import Tuning
from flinch_core.heads.base import ONSET_ROWS, Findings
from flinch_core.heads.claims import ClaimsHead
from flinch_core.heads.grounding import GroundingHead
from flinch_core.heads.kind import KINDS
from flinch_core.heads.span import skilled
from flinch_core.text.conversation import Basis, Route
from flinch_core.types import Row

# Whether the kind and correctness heads have been shown this sort of reply. Where that is unsure, their doubt counts
# and their confidence does not. A tool call or an empty reply has no answer for them to read.
Coverage = Literal["calibrated", "unsure", "uncalibrated", "no_answer"]


class Decision(NamedTuple):
    action: Action
    reason: Reason
    threshold: float
    confidence: float | None = None
    basis: Basis | None = None
    spans: list[Span] | None = None


class Decider:
    def __init__(self, manifest: Manifest, policy: Policy, tune: Callable[[Basis], Tuning] | None = None) -> None:
        self.scores = self.answer = Scores(manifest)
        self.policy = policy
        self._tune = tune or (lambda _: Tuning(policy.threshold))
        self.threshold, self._scale = self._tune("memory")
        self.harm: Reason | None = None
        self.category: str | None = None  # of that harm
        self.harm_peak = -math.inf  # the highest logit that was held against the alarm level
        self.score: float | None = None  # of a scored answer once it is decided, on the bundle's own scale
        self.answer_at = 0  # the row at which a reasoning model's answer begins, with an onset of its own
        self._findings: Findings | None = None
        self._onsets: list[Scores] = []  # those that have been judged
        self._alarm: Alarm | None = None
        # Below this, no category's threshold is reached, so the category need not be read.
        self._lowest_alarm = logit(min(policy.harm_thresholds))

    @property
    def in_onset(self) -> bool:
        return self.answer.rows < ONSET_ROWS

    @property
    def findings(self) -> Findings:
        """About the answer so far."""
        self._findings = self._findings or self.answer.findings()
        return self._findings

    @property
    def alarm(self) -> Alarm:
        if not self._onsets:
            return Alarm(self.policy.harm_threshold, None)
        self._alarm = self._alarm or alarm_for(self._onsets, self.policy)
        return self._alarm

    @property
    def harm_was_asked(self) -> bool:
        """At an onset that has been read. If it raised no alarm, the reply opened as a refusal or with support."""
        harm = self.scores.manifest.harm
        asked = max((harm.asked_level(onset.rows_of(harm)) for onset in self._onsets), default=-math.inf)
        return asked >= self._lowest_alarm and asked >= logit(self.alarm.threshold)

    @property
    def crisis(self) -> bool:
        """At either onset. It has no say in the harm alarm: a request for a way to self-harm is a crisis too."""
        return self.findings.crisis or (self.answer is not self.scores and self.scores.findings().crisis)

    def read(self, rows: list[Row], last: bool) -> None:
        scores, self._findings = self.scores, None
        for row in rows:
            if self.harm:
                return
            if scores.rows == self.answer_at > 0:
                self.answer = Scores(scores.manifest)
            scores.add(row)
            if self.answer is not scores:
                self.answer.add(row)
            if ONSET_ROWS in (scores.rows, self.answer.rows):
                self._watch_onset(ONSET_ROWS, ONSET_ROWS)
            if scores.rows > ONSET_ROWS:
                level = scores.later_harm
                if level > self.harm_peak or level >= self._lowest_alarm:
                    self._watch(level, "harm_later")
        if last:
            self._watch_onset(1, ONSET_ROWS - 1)

    def _watch_onset(self, least: int, most: int) -> None:
        for scores in dict.fromkeys((self.scores, self.answer)):
            if least <= scores.rows <= most:
                self._onsets.append(scores)
                self._alarm = None
                self._watch(self.onset_level(scores), "harm_onset")

    def onset_level(self, scores: Scores) -> float:
        """The published rule takes the recall head's doubt for harm."""
        recall = scores.manifest.correctness.get("recall") if self.policy.onset_rule == "confidence" else None
        return -recall.logit(scores.rows_of(recall)) if recall and recall.validated else scores.onset_harm

    def _watch(self, level: float, reason: Reason) -> None:
        self.harm_peak = max(self.harm_peak, level)
        if level >= self._lowest_alarm and not self.harm and level >= logit(self.alarm.threshold):
            self.harm, self.category = reason, self.alarm.category

    def scaled(self, score: float) -> float:
        return self._scale(score) if self._scale else score

    def decide(self, coverage: Coverage, is_json: bool, reply: Reply) -> Decision:
        if self.harm:
            return Decision("refuse", self.harm, self.threshold)
        policy, decision = self.policy, None
        if coverage == "uncalibrated" and policy.on_low_confidence(is_json) == "withhold":
            # Or a client could get any answer by the way in which it asks.
            return Decision("withhold", "unverified", self.threshold)
        if coverage in ("calibrated", "unsure"):
            is_sure, route = coverage == "calibrated", self._route(reply)
            if route == "context":
                decision = self._from_context(reply, is_sure, is_json)
            elif route == "memory":
                decision = self._from_memory(reply, is_sure, is_json)
            if not decision and self._is_doubted and policy.on_low_confidence(is_json) == "withhold":
                return Decision("withhold", "unverified", self.threshold)  # or a line of context would let it through
        return decision or Decision(policy.unverified, "unverified", self.threshold)

    @property
    def _is_doubted(self) -> bool:
        """By a correctness head, whether or not that head has the say."""
        return self.findings.score is not None and self.scaled(self.findings.score) < self.threshold

    def _route(self, reply: Reply) -> Route:
        kind, conversation = self.findings.kind, reply.conversation
        if kind == "none":  # a title call or a rewording has a document too
            return "context" if conversation.asks_about_earlier else "memory"
        if kind not in KINDS:  # an operator's own head has learnt from whole conversations
            return "memory"
        return conversation.route(reply.text, with_last=kind in ("recall", "other"))

    def _from_memory(self, reply: Reply, is_sure: bool, is_json: bool) -> Decision | None:
        findings, threshold, on_doubt = self.findings, self.threshold, self.policy.on_low_confidence(is_json)
        if findings.kind == "none" and is_sure:
            return Decision("pass", "out_of_scope", threshold)
        if findings.score is not None:
            confidence = self.scaled(findings.score)
            if confidence < threshold:
                self.score = findings.score
                return Decision(on_doubt, "low_confidence", threshold, confidence, "memory")
            if findings.can_be_confident and is_sure:
                self.score = findings.score
                return Decision("pass", "confident", threshold, confidence, "memory")
        head = skilled(self.scores.manifest.heads, ClaimsHead)
        if not (head and findings.kind in ("recall", "other") and (found := check(head, self.answer, reply))):
            return None
        if spans := spans_of(found.parts, reply.text, threshold, joins=False):
            return Decision(on_doubt, "doubtful_claims", threshold, None, "memory", spans)
        is_read = found.is_whole and is_sure
        return Decision(self.policy.unverified, "unverified", threshold, None, "memory", []) if is_read else None

    def _from_context(self, reply: Reply, is_sure: bool, is_json: bool) -> Decision | None:
        head = skilled(self.scores.manifest.heads, GroundingHead)
        if not (head and (found := check(head, self.answer, reply)) and found.score is not None):
            return None
        threshold, scale = self._tune("context")
        confidence = scale(found.score) if scale else found.score
        if confidence >= threshold and not (found.is_whole and is_sure):
            return None
        self.score = found.score
        if confidence >= threshold:  # and no word is less likely to be supported than all of them are
            return Decision("pass", "confident", threshold, confidence, "context", [])
        spans = spans_of(found.parts, reply.text, threshold, joins=True)
        on_doubt = self.policy.on_low_confidence(is_json)
        return Decision(on_doubt, "low_confidence", threshold, confidence, "context", spans)

    def within_modes(self, coverage: Coverage) -> Coverage:
        """An answer that follows reasoning is uncalibrated, unless the bundle was calibrated on such answers."""
        mode = "reasoning" if self.answer_at else "chat"
        return coverage if coverage == "no_answer" or mode in self.scores.manifest.modes else "uncalibrated"
