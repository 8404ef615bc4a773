# For `promtool test rules`.
rule_files: [../../examples/alerts.yml]
tests:
  - name: cluster `well` is healthy, and much has gone wrong in cluster `ill`
    interval: 1m
    input_series:
      - {series: 'tanist_info{instance="w", cluster="well"}', values: 1+0x20}
      - {series: 'tanist_role{instance="w", role="active"}', values: 1+0x20}
      - {series: 'tanist_can_fail_over{instance="w"}', values: 1+0x20}
      - {series: 'tanist_live{instance="w"}', values: 1+0x20}
      - {series: 'tanist_health{instance="w", state="healthy"}', values: 1+0x20}
      - {series: 'tanist_fencer_readiness{instance="w", state="failing"}', values: 0+0x20}
      - {series: 'tanist_doctor_findings{instance="w", severity="warning"}', values: 0+0x20}
      - {series: 'tanist_epoch{instance="w"}', values: 3+0x20}
      - {series: 'tanist_info{instance="i", cluster="ill"}', values: 1+0x20}
      - {series: 'tanist_role{instance="i", role="active"}', values: 0+0x20}
      - {series: 'tanist_can_fail_over{instance="i"}', values: 0+0x20}
      - {series: 'tanist_live{instance="i"}', values: 0+0x20}
      - {series: 'tanist_health{instance="i", state="healthy"}', values: 0+0x20}
      - {series: 'tanist_fencer_readiness{instance="i", state="failing"}', values: 1+0x20}
      - {series: 'tanist_doctor_findings{instance="i", severity="warning"}', values: 2+0x20}
      - {series: 'tanist_epoch{instance="i"}', values: 3+1x20}
    promql_expr_test:
      - expr: count by (cluster, instance) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{cluster="ill"}', value: 5}
          - {labels: '{instance="i"}', value: 3}

  - name: one cluster's sidecars are all down, another's have vanished, and a third has lost only one
    interval: 1m
    input_series:
      - {series: 'up{job="tanist", instance="d"}', values: 1+0x4 0+0x115}
      - {series: 'tanist_info{instance="d", cluster="down", node="a"}', values: 1+0x4 stale}
      - {series: 'tanist_live{instance="d"}', values: 1+0x4 stale}
      - {series: 'up{job="tanist", instance="g"}', values: 1+0x4 stale}
      - {series: 'tanist_info{instance="g", cluster="gone", node="a"}', values: 1+0x4 stale}
      - {series: 'tanist_live{instance="g"}', values: 1+0x4 stale}
      - {series: 'up{job="tanist", instance="lost"}', values: 1+0x4 stale}
      - {series: 'tanist_info{instance="lost", cluster="well", node="a"}', values: 1+0x4 stale}
      - {series: 'tanist_info{instance="before it moved", cluster="well", node="b"}', values: 1+0x4 stale}
      - {series: 'up{job="tanist", instance="w"}', values: 1+0x120}
      - {series: 'tanist_info{instance="w", cluster="well", node="b"}', values: 1+0x120}
      - {series: 'tanist_live{instance="w"}', values: 1+0x120}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 4m, exp_samples: []}
      - expr: count by (alertname, severity, cluster, node, instance) (ALERTS{alertstate="firing"})
        eval_time: 2h
        exp_samples:
          - {labels: '{alertname="TanistHasNoSidecar", severity="critical", cluster="down"}', value: 1}
          - {labels: '{alertname="TanistHasNoSidecar", severity="critical", cluster="gone"}', value: 1}
          - {labels: '{alertname="TanistSidecarIsDown", severity="warning", instance="d"}', value: 1}
          - {labels: '{alertname="TanistSidecarHasVanished", severity="warning", cluster="gone", node="a"}', value: 1}
          - {labels: '{alertname="TanistSidecarHasVanished", severity="warning", cluster="well", node="a"}', value: 1}

  - name: no sidecar was ever seen
    interval: 1m
    input_series:
      - {series: 'up{job="other"}', values: 1+0x10}
    promql_expr_test:
      - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="TanistIsNotScraped", severity="critical"}', value: 1}

  - name: an ill active stays, a service is degraded, and nodes stay apart
    interval: 1m
    input_series:
      - {series: 'tanist_info{instance="a", cluster="c"}', values: 1+0x10}
      - {series: 'tanist_live{instance="a"}', values: 1+0x10}
      - {series: 'tanist_reason{instance="a", code="no_fit_successor"}', values: 1+0x10}
      - {series: 'tanist_health{instance="b", state="healthy"}', values: 0+0x10}
      - {series: 'tanist_health{instance="b", state="degraded"}', values: 1+0x10}
      - {series: 'tanist_reason{instance="b", code="following"}', values: 1+0x10}
      - {series: 'tanist_reason{instance="c", code="foreign_data"}', values: 1+0x10}
      - {series: 'tanist_reason{instance="d", code="other_cluster"}', values: 1+0x10}
      - {series: 'tanist_reason{instance="e", code="wrong_service"}', values: 1+0x10}
      - {series: 'tanist_reason{instance="f", code="cannot_save"}', values: 1+0x10}
    promql_expr_test:
      - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="TanistActiveIsIll", severity="critical"}', value: 1}
          - {labels: '{alertname="TanistServiceIsDegraded", severity="warning"}', value: 1}
          - {labels: '{alertname="TanistNodeStaysApart", severity="warning"}', value: 4}
