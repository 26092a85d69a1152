# docs/docker.md says what to do about each. The floors on counts keep one slow turn, or one failed
# request, from alerting on a quiet night.
groups:
  - name: earmark
    rules:
      - alert: EarmarkMemoryLate
        expr: >-
          sum(rate(earmark_pushes_total{window!="inside"}[15m])) / sum(rate(earmark_pushes_total[15m])) > 0.01
          and sum(increase(earmark_pushes_total{window!="inside"}[15m])) > 5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of pushes miss the pause."

      - alert: EarmarkMemoryOftenLate
        expr: >-
          sum(rate(earmark_pushes_total{window!="inside"}[5m])) / sum(rate(earmark_pushes_total[5m])) > 0.1
          and sum(increase(earmark_pushes_total{window!="inside"}[5m])) > 5
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of pushes miss the pause."

      - alert: EarmarkNoServerReady
        expr: (sum(earmark_ready) or vector(0)) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No server can answer.

      - alert: EarmarkServerDown
        expr: up{job="earmark"} == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."

      - alert: EarmarkServerNotReady
        expr: earmark_ready == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} lacks its models or its database."

      - alert: EarmarkRequestsFailing
        expr: >-
          sum(rate(earmark_request_seconds_count{route!~"/healthz|/readyz|/metrics",status=~"5.."}[5m]))
          / sum(rate(earmark_request_seconds_count{route!~"/healthz|/readyz|/metrics"}[5m])) > 0.01
          and sum(increase(earmark_request_seconds_count{route!~"/healthz|/readyz|/metrics",status=~"5.."}[5m])) > 5
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests fail."

      - alert: EarmarkStreamsFailing
        expr: sum(increase(earmark_stream_errors_total{code=~"internal|unavailable"}[5m])) > 5
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Recalls or commits fail inside open streams.

      - alert: EarmarkReranksShed
        expr: >-
          sum(rate(earmark_reranks_total{outcome="shed"}[15m])) / sum(rate(earmark_reranks_total[15m])) > 0.5
          and sum(increase(earmark_reranks_total{outcome="shed"}[15m])) > 5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of reranks find no core to spare."

      # Every server reports the store's jobs, so these take the max and not the sum.
      - alert: EarmarkJobsFailing
        expr: max by (kind) (earmark_jobs_failing) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} {{ $labels.kind }} jobs keep failing."

      - alert: EarmarkJobsBehind
        expr: sum by (lane) (max by (lane, kind) (earmark_jobs_backlog)) > 1000
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} jobs wait in the {{ $labels.lane }} lane."
