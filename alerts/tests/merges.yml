rule_files: ["../rules/*.yml"]
evaluation_interval: 1m

tests:
  - name: A day misses its deadline, blocks the next two, and is then merged
    interval: 1m
    input_series:
      - series: tlsync_merge_late{job="tlsync",instance="a",stream="orders",merge="nightly"}
        values: 0x4 1x34 0x5
      - series: tlsync_merge_blocked_days{job="tlsync",instance="a",stream="orders",merge="nightly"}
        values: 0x9 1x9 2x19 0x5
    alert_rule_test:
      - {alertname: TLSyncMergeLate, eval_time: 6m, exp_alerts: []}
      - alertname: TLSyncMergeLate
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, job: tlsync, instance: a, stream: orders, merge: nightly}
            exp_annotations:
              summary: A daily merge has missed its deadline
              description: |-
                nightly on orders has a day that is past its deadline and not merged.
                Monitor page: http://a/?stream=orders
                Run:
                tlsync job why --url http://a nightly
              command: tlsync job why --url http://a nightly
              monitor_url: http://a/?stream=orders
              runbook_url: http://a/docs/runbook.md#tlsyncmergelate
              runbook: docs/runbook.md#tlsyncmergelate
      - {alertname: TLSyncMergeBlocked, eval_time: 24m, exp_alerts: []}
      - alertname: TLSyncMergeBlocked
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, job: tlsync, instance: a, stream: orders, merge: nightly}
            exp_annotations:
              summary: One bad day blocks the merges after it
              description: |-
                The days of nightly on orders that wait behind an earlier one now number 2.
                Monitor page: http://a/?stream=orders
                Run:
                tlsync job why --url http://a nightly
              command: tlsync job why --url http://a nightly
              monitor_url: http://a/?stream=orders
              runbook_url: http://a/docs/runbook.md#tlsyncmergeblocked
              runbook: docs/runbook.md#tlsyncmergeblocked
      - {alertname: TLSyncMergeLate, eval_time: 41m, exp_alerts: []}
      - {alertname: TLSyncMergeBlocked, eval_time: 41m, exp_alerts: []}

  - name: DataWorks refuses for an hour
    interval: 1m
    input_series:
      - series: tlsync_dataworks_up{job="tlsync",instance="a",stream="orders",merge="nightly"}
        values: 0x65
    alert_rule_test:
      - {alertname: TLSyncMergeUnwatched, eval_time: 59m, exp_alerts: []}
      - alertname: TLSyncMergeUnwatched
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: warning, job: tlsync, instance: a, stream: orders, merge: nightly}
            exp_annotations:
              summary: DataWorks cannot be asked about a merge
              description: |-
                DataWorks cannot be asked about nightly on orders, so what is shown of it may be old.
                Monitor page: http://a/?stream=orders
                Run:
                tlsync job why --url http://a nightly
              command: tlsync job why --url http://a nightly
              monitor_url: http://a/?stream=orders
              runbook_url: http://a/docs/runbook.md#tlsyncmergeunwatched
              runbook: docs/runbook.md#tlsyncmergeunwatched
