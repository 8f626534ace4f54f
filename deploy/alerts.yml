# Prometheus alerts, for a scrape job named expid. See docs/guides/operations.md for the metrics.
groups:
  - name: expid
    rules:
      - alert: ExpidDown
        expr: absent(up{job="expid"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No expid server answers. Check the database, the servers and the scrape token.

      - alert: ExpidServerDown
        expr: up{job="expid"} == 0 and on () count(up{job="expid"} == 1)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is down or cannot reach the database."

      # Probes and scrapes are left out, since they would outnumber a quiet team's requests.
      - alert: ExpidFailingRequests
        expr: >
          sum by (instance) (rate(expid_http_requests_total{route=~"/v1/.*", status="5xx"}[5m]))
          / sum by (instance) (rate(expid_http_requests_total{route=~"/v1/.*"}[5m])) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} fails {{ $value | humanizePercentage }} of requests."

      # Unlike a registration, recording a checkpoint never waits on purpose.
      - alert: ExpidSlowWrites
        expr: >
          histogram_quantile(0.9, sum by (instance, le) (rate(
            expid_http_request_duration_seconds_bucket{method="POST", route=~".*/checkpoints"}[5m]
          ))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} takes over a second to record a checkpoint."

      - alert: ExpidOverloaded
        expr: increase(expid_pool_refused_jobs_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refuses requests: its {{ $labels.pool }} queue is full."

      - alert: ExpidIndexBehind
        expr: max(expid_unindexed_nodes) > 100000
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The search index is far behind, so searches are slow.
