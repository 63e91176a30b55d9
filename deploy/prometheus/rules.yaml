# Alerts on the pipeline's health. Alerts on quality belong in tracegrade's own config: docs/report.md.
# Every process with the api role reports the same fleet-wide gauges, hence max.
groups:
  - name: tracegrade
    rules:
      - alert: TracegradeDown
        expr: up{job=~".*tracegrade.*"} == 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} does not answer."}

      - alert: TracegradeStoreDown
        expr: max(tracegrade_store_up) == 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "ClickHouse cannot be read."}

      - alert: TracegradeRefusingTraces
        expr: sum by (reason) (rate(tracegrade_ingest_refused_total[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations: {summary: "Senders are being refused ({{ $labels.reason }}), and will in time drop traces."}

      - alert: TracegradeAssemblyBehind
        expr: max(tracegrade_assembly_lag_seconds) > 300
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Assembly is {{ $value | humanizeDuration }} behind. Add samplers."}

      - alert: TracegradeScoringBehind
        expr: max by (scorer) (tracegrade_pending_lag_seconds) > 900
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.scorer }} is {{ $value | humanizeDuration }} behind. See `tracegrade status`."}

      - alert: TracegradeLanePaused
        expr: max by (lane) (tracegrade_lane_paused) == 1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.lane }} is paused by a bad key or a spent quota. Its work is kept."}

      - alert: TracegradeScorerErrors
        expr: |
          sum by (scorer) (rate(tracegrade_scores_total{result="error"}[15m]))
            / sum by (scorer) (rate(tracegrade_scores_total[15m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "{{ $value | humanizePercentage }} of {{ $labels.scorer }}'s results are errors. See `tracegrade errors list`."}

      - alert: TracegradeBudgetSpent
        expr: max by (model) (tracegrade_judge_spend_today_usd) / max by (model) (tracegrade_judge_budget_usd) > 0.98 and on () hour() < 22
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.model }} has used its budget before the end of the UTC day."}

      - alert: TracegradeBadConfig
        expr: min(tracegrade_config_reload_successful) == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The config is bad and the last good one is in force. A restart would fail."}
