# Prometheus alert rules. Scrape every sidecar as the job "tanist", and list this file under rule_files.
groups:
  - name: tanist
    rules:
      # The other critical rules need a sidecar that reports. A cluster that you retire is missed for a week.
      - alert: TanistHasNoSidecar
        expr: >
          max by (cluster) (max_over_time(tanist_info[1w]))
          unless max by (cluster) (tanist_live * on (instance) group_left (cluster) tanist_info) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Every sidecar of cluster {{ $labels.cluster }} is down, has stalled or is no longer scraped.

      - alert: TanistIsNotScraped
        expr: absent(tanist_info)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No sidecar of any cluster reports to Prometheus.

      - alert: TanistHasNoActive
        expr: >
          sum by (cluster) (tanist_role{role="active"} * on (instance) group_left (cluster) tanist_info) == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: Cluster {{ $labels.cluster }} has no active node. `tanist doctor` says why.

      - alert: TanistCannotFailOver
        expr: max by (cluster) (tanist_can_fail_over * on (instance) group_left (cluster) tanist_info) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Cluster {{ $labels.cluster }} would not survive the loss of its active. `tanist doctor` says why.

      - alert: TanistActiveIsIll
        expr: tanist_reason{code="no_fit_successor"} == 1
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: The active at {{ $labels.instance }} is ill, and stays because no standby is fit to take over.

      - alert: TanistNodeStaysApart
        expr: tanist_reason{code=~"foreign_data|other_cluster|wrong_service|cannot_save"} == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps its data and follows nobody ({{ $labels.code }}). `tanist status` says why."

      - alert: TanistSidecarIsDown
        expr: up{job="tanist"} == 0 or tanist_live == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: The sidecar at {{ $labels.instance }} is down or has stalled.

      # A target that leaves service discovery is not down: it has no `up` at all.
      - alert: TanistSidecarHasVanished
        expr: >
          max by (cluster, node) (
            max_over_time(tanist_info[1d]) unless on (instance) up{job="tanist"}
          ) unless on (cluster, node) tanist_info
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Node {{ $labels.node }} of cluster {{ $labels.cluster }} is no longer scraped.

      - alert: TanistServiceIsDegraded
        expr: tanist_health{state="degraded"} == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: The service beside {{ $labels.instance }} is alive, but is busy or turns clients away.

      - alert: TanistServiceIsUnhealthy
        expr: tanist_health{state="healthy"} == 0 unless on (instance) tanist_health{state="degraded"} == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The service beside {{ $labels.instance }} fails its health checks.

      - alert: TanistFencerIsFailing
        expr: tanist_fencer_readiness{state="failing"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} could not fence {{ $labels.target }} with its {{ $labels.kind }} fencer."

      - alert: TanistDoctorWarns
        expr: >
          min by (cluster) (
            tanist_doctor_findings{severity="warning"} * on (instance) group_left (cluster) tanist_info) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "`tanist doctor` has warnings for cluster {{ $labels.cluster }}."

      - alert: TanistFailedOver
        expr: max by (cluster) (changes(tanist_epoch[10m]) * on (instance) group_left (cluster) tanist_info) > 0
        labels: {severity: info}
        annotations:
          summary: Cluster {{ $labels.cluster }} promoted a node. `tanist history` says why.
