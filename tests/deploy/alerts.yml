# For 'promtool test rules'. Each alert has a case in which it fires and one in which it must not.
rule_files: [../../deploy/alerts.yml]
tests:
  - name: one server fails, and then the other
    interval: 1m
    input_series:
      - {series: 'up{job="expid", instance="a"}', values: 1x4 0x30}
      - {series: 'up{job="expid", instance="b"}', values: 1x19 0x15}
    alert_rule_test:
      - {eval_time: 8m, alertname: ExpidServerDown}
      - {eval_time: 15m, alertname: ExpidDown}
      - eval_time: 15m
        alertname: ExpidServerDown
        exp_alerts:
          - exp_labels: {severity: warning, job: expid, instance: a}
            exp_annotations: {summary: a is down or cannot reach the database.}
      - {eval_time: 30m, alertname: ExpidServerDown}
      - eval_time: 30m
        alertname: ExpidDown
        exp_alerts: &down
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No expid server answers. Check the database, the servers and the scrape token.

  - name: no server is left to scrape
    interval: 1m
    alert_rule_test:
      - {eval_time: 5m, alertname: ExpidDown, exp_alerts: *down}

  - name: failures count, but not those of clients, and probes do not dilute them
    interval: 1m
    input_series:
      - {series: 'expid_http_requests_total{instance="a", route="/v1/ids", status="5xx"}', values: 0+1x30}
      - {series: 'expid_http_requests_total{instance="a", route="/v1/ids", status="2xx"}', values: 0+3x30}
      - {series: 'expid_http_requests_total{instance="a", route="/readyz", status="2xx"}', values: 0+60x30}
      - {series: 'expid_http_requests_total{instance="b", route="/v1/ids", status="5xx"}', values: 0+1x30}
      - {series: 'expid_http_requests_total{instance="b", route="/v1/ids", status="4xx"}', values: 0+99x30}
    alert_rule_test:
      - eval_time: 20m
        alertname: ExpidFailingRequests
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: a fails 25% of requests.}

  - name: a slow checkpoint counts, and a registration that waits does not
    interval: 1m
    input_series:
      - series: expid_http_request_duration_seconds_bucket{instance="a", method="POST", route="/v1/runs/{run}/checkpoints", le="2.5"}
        values: 0+9x30
      - series: expid_http_request_duration_seconds_bucket{instance="a", method="POST", route="/v1/runs/{run}/checkpoints", le="+Inf"}
        values: 0+9x30
      - series: expid_http_request_duration_seconds_bucket{instance="b", method="POST", route="/v1/experiments", le="60"}
        values: 0+9x30
      - series: expid_http_request_duration_seconds_bucket{instance="b", method="POST", route="/v1/experiments", le="+Inf"}
        values: 0+9x30
    alert_rule_test:
      - eval_time: 20m
        alertname: ExpidSlowWrites
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: a takes over a second to record a checkpoint.}

  - name: refusals are reported while they are recent
    interval: 1m
    input_series:
      - {series: 'expid_pool_refused_jobs_total{instance="a", pool="write"}', values: 0x9 40x20}
    alert_rule_test:
      - eval_time: 11m
        alertname: ExpidOverloaded
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, pool: write}
            exp_annotations: {summary: "a refuses requests: its write queue is full."}
      - {eval_time: 25m, alertname: ExpidOverloaded}

  - name: the index may lag for a while
    interval: 1m
    input_series:
      - {series: 'expid_unindexed_nodes{instance="a"}', values: 500000x40}
    alert_rule_test:
      - {eval_time: 20m, alertname: ExpidIndexBehind}
      - eval_time: 35m
        alertname: ExpidIndexBehind
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "The search index is far behind, so searches are slow."}
