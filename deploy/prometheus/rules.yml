# `namespace` and `job` keep deployments apart. A ratio with nothing to rest on is absent, never 0.
groups:
  - name: flinch.records
    rules:
      - record: domain_reason:flinch_responses:rate5m
        expr: sum by (namespace, job, model, domain, enforced, action, reason) (rate(flinch_responses_total[5m]))

      - record: domain:flinch_gate_rate:ratio_rate5m
        expr: |
          sum without (action, reason) (domain_reason:flinch_responses:rate5m{action!="pass"})
          / (sum without (action, reason) (domain_reason:flinch_responses:rate5m) > 0)

      - record: domain:flinch_scored:increase1h
        expr: |
          sum by (namespace, job, model, domain, enforced) (
            increase(flinch_responses_total{reason=~"confident|low_confidence"}[1h])
          )

      - record: domain:flinch_expected_confident_wrong:ratio_rate1h
        expr: |
          sum by (namespace, job, model, domain, enforced) (increase(flinch_expected_confident_wrong_total[1h]))
          / (domain:flinch_scored:increase1h > 0)

      - record: domain:flinch_expected_wrong_among_passed:ratio_rate1h
        expr: |
          sum by (namespace, job, model, domain, enforced) (rate(flinch_expected_confident_wrong_total[1h]))
          / (sum by (namespace, job, model, domain, enforced) (
            rate(flinch_responses_total{reason="confident"}[1h])
          ) > 0)

      - record: domain_source:flinch_labels:increase1d
        expr: |
          sum by (namespace, job, model, domain, source) (
            increase(flinch_feedback_total{reason=~"confident|low_confidence"}[1d])
          )

      - record: domain_source:flinch_observed_confident_wrong:ratio_rate1d
        expr: |
          sum by (namespace, job, model, domain, source) (
            increase(flinch_feedback_total{reason="confident", correct="false"}[1d])
          )
          / (domain_source:flinch_labels:increase1d > 0)

      - record: domain:flinch_target_confident_wrong:max
        expr: max by (namespace, job, model, domain) (flinch_target_confident_wrong)

      # Failures that the client caused are left out.
      - record: job:flinch_failures:rate5m
        expr: |
          sum by (namespace, job) (rate(flinch_failures_total{cause=~"not_ready|engine_error|no_signal|timeout|overloaded|internal_error"}[5m]))

  - name: flinch.gate
    rules:
      - alert: FlinchDrift
        expr: max by (namespace, job, model, domain) (flinch_drift) > 0.2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Scores in {{ $labels.domain }} have drifted from the calibration data of {{ $labels.model }}.
          description: Expected figures may no longer hold. Label an audit sample and recalibrate on it.

      - alert: FlinchTargetUnreachable
        expr: min by (namespace, job, model, domain) (flinch_target_met) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No threshold meets the target of {{ $labels.domain }} on {{ $labels.model }}.
          description: Its threshold is 1 until the target or the calibration data changes. The console says why.

      - alert: FlinchExpectedOverTarget
        expr: |
          domain:flinch_expected_confident_wrong:ratio_rate1h{enforced="true"}
          > ignoring (enforced) domain:flinch_target_confident_wrong:max
          and ignoring (enforced) domain:flinch_scored:increase1h{enforced="true"} >= 200
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Expected confident-wrong in {{ $labels.domain }} is {{ $value | humanizePercentage }}, over target.
          description: Recalibrate on the domain's own labels, or turn on adaptation.

      # Two standard errors over the target, on the random sample alone: volunteered labels lean to wrong answers.
      - alert: FlinchObservedOverTarget
        expr: |
          domain_source:flinch_observed_confident_wrong:ratio_rate1d{source="audit"}
          > ignoring (source) (
            domain:flinch_target_confident_wrong:max + 2 * sqrt(
              domain:flinch_target_confident_wrong:max * (1 - domain:flinch_target_confident_wrong:max)
              / ignoring (source) (domain_source:flinch_labels:increase1d{source="audit"} >= 100)
            )
          )
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: Audited confident-wrong in {{ $labels.domain }} is {{ $value | humanizePercentage }}, over target.
          description: Raise the threshold, or recalibrate on the audit sample.

      - alert: FlinchUnjudgedReplies
        expr: |
          sum without (action, reason) (domain_reason:flinch_responses:rate5m{reason="no_signal", enforced="true"}) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Replies in {{ $labels.domain }} are passing unjudged.
          description: The domain fails open, and an engine has lost its tap or fails its canaries.

  - name: flinch.service
    rules:
      - alert: FlinchDown
        expr: up{job=~".*flinch.*"} == 0 or absent(up{job=~".*flinch.*"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A Flinch gateway cannot be scraped.
          description: It is down, it refuses the scrape's token, or no scrape job has flinch in its name.

      # An engine's model is empty until it is known, which is no outage while another engine is ready.
      - alert: FlinchNoEngine
        expr: |
          max by (namespace, job, model) (flinch_engine_up{model!=""}) == 0
          or on (namespace, job) max by (namespace, job) (flinch_engine_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No engine is ready for {{ or $labels.model "any model" }}.
          description: Its requests get a 503. The gateway's log gives the cause.

      - alert: FlinchEngineDown
        expr: min by (namespace, job, engine) (flinch_engine_up) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.engine }} is not ready."
          description: It is unreachable or fails its canaries. The gateway's log gives the cause.

      - alert: FlinchRequestsFailing
        expr: |
          job:flinch_failures:rate5m
          / (
            job:flinch_failures:rate5m
            + (sum by (namespace, job) (domain_reason:flinch_responses:rate5m) or 0 * job:flinch_failures:rate5m)
          ) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests end with no verdict."
          description: The dashboard's Failures panel gives the causes.

      - alert: FlinchInternalError
        expr: sum by (namespace, job) (increase(flinch_failures_total{cause="internal_error"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A gateway has hit a bug of its own.
          description: The request failed, or went without its second attempt. The gateway's log has the traceback.

      - alert: FlinchStoreDown
        expr: min by (namespace, job) (flinch_store_up) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: A gateway cannot reach its store.
          description: Chat goes on. Feedback and dial changes are refused.

      - alert: FlinchDecisionsDropped
        expr: sum by (namespace, job) (increase(flinch_store_dropped_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Decisions were dropped before they reached the store.
          description: The store was down or too slow. Figures on recent traffic lack them.

      - alert: FlinchConfigInvalid
        expr: min by (namespace, job) (flinch_config_valid) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: A bad edit to the config file is being ignored.
          description: The gateway would not start again with it. Run `flinch check` on the file.
