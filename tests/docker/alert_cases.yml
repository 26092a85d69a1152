# For `promtool test rules`.
rule_files: [../../docker/prometheus/alerts.yml]
evaluation_interval: 1m

tests:
  - name: A busy, healthy service raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="earmark",instance="a"}', values: 1+0x40}
      - {series: 'earmark_ready{instance="a"}', values: 1+0x40}
      - {series: 'earmark_pushes_total{window="inside"}', values: 0+995x40}
      - {series: 'earmark_pushes_total{window="late"}', values: 0+5x40}
      - {series: 'earmark_request_seconds_count{route="/v1/recall",status="200"}', values: 0+995x40}
      - {series: 'earmark_request_seconds_count{route="/v1/recall",status="503"}', values: 0+5x40}
      - {series: 'earmark_request_seconds_count{route="/v1/recall",status="401"}', values: 0+100x40}
      - {series: 'earmark_request_seconds_count{route="/readyz",status="503"}', values: 0+100x40}
      - {series: 'earmark_stream_errors_total{code="invalid"}', values: 0+100x40}
      - {series: 'earmark_reranks_total{outcome="done"}', values: 0+60x40}
      - {series: 'earmark_reranks_total{outcome="shed"}', values: 0+40x40}
      - {series: 'earmark_jobs_failing{instance="a",lane="learning",kind="learn"}', values: 0+0x40}
      - {series: 'earmark_jobs_backlog{instance="a",lane="learning",kind="learn"}', values: 600+0x40}
      - {series: 'earmark_jobs_backlog{instance="b",lane="learning",kind="learn"}', values: 600+0x40}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 40m, exp_samples: []}

  - name: One mishap on a quiet night raises nothing
    interval: 1m
    input_series:
      - {series: 'earmark_ready{instance="a"}', values: 1+0x40}
      - {series: 'earmark_pushes_total{window="late"}', values: 0+0x37 1+0x2}
      - {series: 'earmark_request_seconds_count{route="/v1/recall",status="500"}', values: 0+0x37 1+0x2}
      - {series: 'earmark_stream_errors_total{code="internal"}', values: 0+0x37 1+0x2}
      - {series: 'earmark_reranks_total{outcome="shed"}', values: 0+0x37 1+0x2}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 40m, exp_samples: []}

  - name: A few late pushes warn, and do not page
    interval: 1m
    input_series:
      - {series: 'earmark_pushes_total{window="inside"}', values: 0+98x40}
      - {series: 'earmark_pushes_total{window="late"}', values: 0+2x40}
    alert_rule_test:
      - {alertname: EarmarkMemoryLate, eval_time: 10m, exp_alerts: []}
      - alertname: EarmarkMemoryLate
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: 2% of pushes miss the pause.}
      - {alertname: EarmarkMemoryOftenLate, eval_time: 20m, exp_alerts: []}

  - name: Many late pushes page within minutes
    interval: 1m
    input_series:
      - {series: 'earmark_pushes_total{window="inside"}', values: 0+75x40}
      - {series: 'earmark_pushes_total{window="late"}', values: 0+25x40}
    alert_rule_test:
      - alertname: EarmarkMemoryOftenLate
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: 25% of pushes miss the pause.}

  - name: One server down is no outage
    interval: 1m
    input_series:
      - {series: 'up{job="earmark",instance="a"}', values: 1+0x40}
      - {series: 'up{job="earmark",instance="b"}', values: 0+0x40}
      - {series: 'earmark_ready{instance="a"}', values: 1+0x40}
    alert_rule_test:
      - alertname: EarmarkServerDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, job: earmark, instance: b}
            exp_annotations: {summary: b cannot be scraped.}
      - {alertname: EarmarkNoServerReady, eval_time: 2m, exp_alerts: []}

  - name: Every server down is one, though none reports it
    interval: 1m
    input_series:
      - {series: 'up{job="earmark",instance="a"}', values: 0+0x40}
      - {series: 'up{job="earmark",instance="b"}', values: 0+0x40}
    alert_rule_test:
      - alertname: EarmarkNoServerReady
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: No server can answer.}

  - name: The database is away
    interval: 1m
    input_series:
      - {series: 'earmark_ready{instance="a"}', values: 0+0x40}
    alert_rule_test:
      - alertname: EarmarkNoServerReady
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: No server can answer.}
      - {alertname: EarmarkServerNotReady, eval_time: 2m, exp_alerts: []}
      - alertname: EarmarkServerNotReady
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: a lacks its models or its database.}

  - name: Requests and streams fail
    interval: 1m
    input_series:
      - {series: 'earmark_request_seconds_count{route="/v1/recall",status="200"}', values: 0+90x40}
      - {series: 'earmark_request_seconds_count{route="/v1/recall",status="503"}', values: 0+10x40}
      - {series: 'earmark_request_seconds_count{route="/metrics",status="200"}', values: 0+100x40}
      - {series: 'earmark_stream_errors_total{code="unavailable"}', values: 0+10x40}
    alert_rule_test:
      - alertname: EarmarkRequestsFailing
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: 10% of requests fail.}
      - alertname: EarmarkStreamsFailing
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: Recalls or commits fail inside open streams.}

  - name: The servers are short of cores
    interval: 1m
    input_series:
      - {series: 'earmark_reranks_total{outcome="done"}', values: 0+25x40}
      - {series: 'earmark_reranks_total{outcome="shed"}', values: 0+75x40}
    alert_rule_test:
      - alertname: EarmarkReranksShed
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: 75% of reranks find no core to spare.}

  - name: Jobs that both servers report count once
    interval: 1m
    input_series:
      - {series: 'earmark_jobs_failing{instance="a",lane="learning",kind="learn"}', values: 3+0x40}
      - {series: 'earmark_jobs_failing{instance="b",lane="learning",kind="learn"}', values: 3+0x40}
      - {series: 'earmark_jobs_backlog{instance="a",lane="learning",kind="learn"}', values: 1500+0x40}
      - {series: 'earmark_jobs_backlog{instance="b",lane="learning",kind="learn"}', values: 1500+0x40}
    alert_rule_test:
      - {alertname: EarmarkJobsFailing, eval_time: 10m, exp_alerts: []}
      - alertname: EarmarkJobsFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, kind: learn}
            exp_annotations: {summary: 3 learn jobs keep failing.}
      - {alertname: EarmarkJobsBehind, eval_time: 20m, exp_alerts: []}
      - alertname: EarmarkJobsBehind
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, lane: learning}
            exp_annotations: {summary: 1500 jobs wait in the learning lane.}
