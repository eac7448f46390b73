# For `promtool test rules`. Most checks list all that is firing, so each also shows that nothing else is.
rule_files: [../../deploy/prometheus/rules.yml]
evaluation_interval: 1m

tests:
  - name: ratios sum the replicas, keep shadow traffic apart, and are absent with nothing to rest on
    interval: 1m
    input_series:
      - {series: 'flinch_responses_total{instance="1", domain="a", enforced="true", action="pass", reason="confident"}', values: 0+40x10}
      - {series: 'flinch_responses_total{instance="2", domain="a", enforced="true", action="hedge", reason="low_confidence"}', values: 0+40x10}
      - {series: 'flinch_responses_total{instance="2", domain="a", enforced="true", action="pass", reason="unverified"}', values: 0+80x10}
      - {series: 'flinch_responses_total{domain="a", enforced="false", action="hedge", reason="unverified"}', values: 0+9x10}
      - {series: 'flinch_responses_total{domain="idle", enforced="true", action="hedge", reason="low_confidence"}', values: 0x10}
      - {series: 'flinch_expected_confident_wrong_total{domain="a", enforced="true"}', values: 0+10x10}
      - {series: 'flinch_expected_confident_wrong_total{domain="idle", enforced="true"}', values: 0x10}
      - {series: 'flinch_feedback_total{domain="a", source="audit", reason="confident", correct="false"}', values: 0+1x10}
      - {series: 'flinch_feedback_total{domain="a", source="audit", reason="confident", correct="true"}', values: 0+1x10}
      - {series: 'flinch_feedback_total{domain="a", source="audit", reason="low_confidence", correct="false"}', values: 0+2x10}
      - {series: 'flinch_feedback_total{domain="a", source="user", reason="confident", correct="false"}', values: 0x10}
    promql_expr_test:
      - expr: round(100 * domain:flinch_gate_rate:ratio_rate5m)
        eval_time: 10m
        exp_samples:
          - {labels: '{domain="a", enforced="true"}', value: 25}
          - {labels: '{domain="a", enforced="false"}', value: 100}
      - expr: round(1000 * domain:flinch_expected_confident_wrong:ratio_rate1h)
        eval_time: 10m
        exp_samples: [{labels: '{domain="a", enforced="true"}', value: 125}]
      - expr: round(100 * domain:flinch_expected_wrong_among_passed:ratio_rate1h)
        eval_time: 10m
        exp_samples: [{labels: '{domain="a", enforced="true"}', value: 25}]
      - expr: round(100 * domain_source:flinch_observed_confident_wrong:ratio_rate1d)
        eval_time: 10m
        exp_samples: [{labels: '{domain="a", source="audit"}', value: 25}]

  - name: drift fires once it has lasted, and clears
    interval: 1m
    input_series:
      - {series: 'flinch_drift{model="m", domain="shifted"}', values: 0.05x9 0.4x15 0.1x5}
      - {series: 'flinch_drift{model="m", domain="blip"}', values: 0.05x12 0.4x5 0.05x12}
      - {series: 'flinch_drift{model="m", domain="steady"}', values: 0.19x30}
    alert_rule_test:
      - {alertname: FlinchDrift, eval_time: 19m}
      - alertname: FlinchDrift
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, model: m, domain: shifted}
            exp_annotations:
              summary: Scores in shifted have drifted from the calibration data of m.
              description: Expected figures may no longer hold. Label an audit sample and recalibrate on it.
      - {alertname: FlinchDrift, eval_time: 27m}

  - name: expected errors over a target need enough answers and an enforced gate
    interval: 1m
    input_series:
      - &up {series: 'up{job="flinch"}', values: 1x100}
      - {series: 'flinch_target_confident_wrong{domain="over"}', values: 0.02x100}
      - {series: 'flinch_responses_total{domain="over", enforced="true", reason="confident"}', values: 0+10x100}
      - {series: 'flinch_expected_confident_wrong_total{domain="over", enforced="true"}', values: 0+0.3x100}
      - {series: 'flinch_target_confident_wrong{domain="under"}', values: 0.05x100}
      - {series: 'flinch_responses_total{domain="under", enforced="true", reason="confident"}', values: 0+10x100}
      - {series: 'flinch_expected_confident_wrong_total{domain="under", enforced="true"}', values: 0+0.3x100}
      - {series: 'flinch_responses_total{domain="under", enforced="false", reason="confident"}', values: 0+10x100}
      - {series: 'flinch_expected_confident_wrong_total{domain="under", enforced="false"}', values: 0+3x100}
      - {series: 'flinch_target_confident_wrong{domain="thin"}', values: 0.02x100}
      - {series: 'flinch_responses_total{domain="thin", enforced="true", reason="confident"}', values: 0+1x100}
      - {series: 'flinch_expected_confident_wrong_total{domain="thin", enforced="true"}', values: 0+0.3x100}
    promql_expr_test:
      - expr: &firing sum by (alertname, job, model, domain, engine) (ALERTS{alertstate="firing"})
        eval_time: 90m
        exp_samples: [{labels: '{alertname="FlinchExpectedOverTarget", domain="over"}', value: 1}]

  - name: observed errors over a target need a random sample, and more than chance
    interval: 1m
    input_series:
      - *up
      - {series: 'flinch_target_confident_wrong{domain="over"}', values: 0.05x30}
      - {series: 'flinch_feedback_total{domain="over", source="audit", reason="confident", correct="false"}', values: 0 20x30}
      - {series: 'flinch_feedback_total{domain="over", source="audit", reason="confident", correct="true"}', values: 0 180x30}
      - {series: 'flinch_target_confident_wrong{domain="chance"}', values: 0.05x30}
      - {series: 'flinch_feedback_total{domain="chance", source="audit", reason="confident", correct="false"}', values: 0 14x30}
      - {series: 'flinch_feedback_total{domain="chance", source="audit", reason="confident", correct="true"}', values: 0 186x30}
      - {series: 'flinch_feedback_total{domain="chance", source="user", reason="confident", correct="false"}', values: 0 500x30}
      - {series: 'flinch_target_confident_wrong{domain="thin"}', values: 0.05x30}
      - {series: 'flinch_feedback_total{domain="thin", source="audit", reason="confident", correct="false"}', values: 0 20x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples: [{labels: '{alertname="FlinchObservedOverTarget", domain="over"}', value: 1}]

  - name: engines
    interval: 1m
    input_series:
      - *up
      - {series: 'flinch_engine_up{job="spare", model="m", engine="Engine 1"}', values: 1x20}
      - {series: 'flinch_engine_up{job="spare", engine="Engine 2"}', values: 0x20}
      - {series: 'flinch_engine_up{job="lost", model="m", engine="Engine 1"}', values: 0x10 1x10}
      - {series: 'flinch_engine_up{job="never", engine="Engine 1"}', values: 0x10 1x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="FlinchNoEngine", job="lost", model="m"}', value: 1}
          - {labels: '{alertname="FlinchNoEngine", job="never"}', value: 1}
      - expr: *firing
        eval_time: 20m
        exp_samples: [{labels: '{alertname="FlinchEngineDown", job="spare", engine="Engine 2"}', value: 1}]

  - name: failures count even before any reply, but not when clients cause them
    interval: 1m
    input_series:
      - *up
      - {series: 'flinch_failures_total{job="cold", cause="not_ready"}', values: 0+1x10}
      - {series: 'flinch_failures_total{job="many", cause="engine_error"}', values: 0+10x10}
      - {series: 'flinch_responses_total{job="many"}', values: 0+90x10}
      - {series: 'flinch_failures_total{job="few", cause="engine_error"}', values: 0+1x10}
      - {series: 'flinch_failures_total{job="few", cause="client_disconnect"}', values: 0+50x10}
      - {series: 'flinch_responses_total{job="few"}', values: 0+90x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="FlinchRequestsFailing", job="cold"}', value: 1}
          - {labels: '{alertname="FlinchRequestsFailing", job="many"}', value: 1}

  - name: each other fault fires its own alert, on any one replica
    interval: 1m
    input_series:
      - {series: 'up{job="flinch"}', values: 1x10 0x10}
      - {series: 'up{job="other"}', values: 0x20}
      - {series: 'flinch_store_up{instance="1"}', values: 1x10 0x10}
      - {series: 'flinch_store_up{instance="2"}', values: 1x20}
      - {series: 'flinch_config_valid{instance="1"}', values: 1x10 0x10}
      - {series: 'flinch_config_valid{instance="2"}', values: 1x20}
      - {series: 'flinch_store_dropped_total', values: 0x10 3x10}
      - {series: 'flinch_failures_total{cause="internal_error"}', values: 0x10 1x10}
      - {series: 'flinch_target_met{domain="a"}', values: 1x10 0x10}
      - {series: 'flinch_responses_total{domain="a", reason="no_signal", enforced="true"}', values: 0x10 1+1x10}
      - {series: 'flinch_responses_total{domain="b", reason="no_signal", enforced="false"}', values: 0+1x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 10m}
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="FlinchDown", job="flinch"}', value: 1}
          - {labels: '{alertname="FlinchStoreDown"}', value: 1}
          - {labels: '{alertname="FlinchConfigInvalid"}', value: 1}
          - {labels: '{alertname="FlinchDecisionsDropped"}', value: 1}
          - {labels: '{alertname="FlinchInternalError"}', value: 1}
          - {labels: '{alertname="FlinchTargetUnreachable", domain="a"}', value: 1}
          - {labels: '{alertname="FlinchUnjudgedReplies", domain="a"}', value: 1}

  - name: a gateway that is not scraped at all
    interval: 1m
    input_series: [{series: 'up{job="other"}', values: 1x5}]
    promql_expr_test:
      - {expr: *firing, eval_time: 5m, exp_samples: [{labels: '{alertname="FlinchDown"}', value: 1}]}
