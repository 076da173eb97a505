# promtool test rules alerts.test.yml. Time starts at 0, and each alert is seen to fire and then to clear.
rule_files: [alerts.yml]

tests:
  - name: a failure lasts until the release is resumed, and is not also a stall
    interval: 1m
    input_series:
      - {series: 'wikiparq_release_failed{job="wikiparq-monitor"}', values: 0x4 1x45 0x10}
      - {series: 'wikiparq_release_last_progress_timestamp_seconds{job="wikiparq-monitor"}', values: 1x50 3060x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: WikiparqReleaseFailed}
      - eval_time: 7m
        alertname: WikiparqReleaseFailed
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: A release has failed. `wikiparq status` says why.}
      - {eval_time: 45m, alertname: WikiparqReleaseStalled}
      - {eval_time: 52m, alertname: WikiparqReleaseFailed}

  - name: a stall outlives its coordinator, and lasts until a task finishes
    interval: 1m
    input_series:
      - {series: 'wikiparq_release_last_progress_timestamp_seconds{job="wikiparq-monitor"}', values: 1x50 3060x10}
      - {series: 'wikiparq_release_progress_ratio{job="wikiparq-monitor"}', values: 0.5x60}
      - {series: 'wikiparq_release_running{job="wikiparq-monitor"}', values: 1x40 0x9 1x10}
    alert_rule_test:
      - {eval_time: 29m, alertname: WikiparqReleaseStalled}
      - eval_time: 33m
        alertname: WikiparqReleaseStalled
        exp_alerts: &stalled
          - exp_labels: {severity: critical}
            exp_annotations: {summary: An unfinished release has made no progress for 30 minutes.}
      - {eval_time: 45m, alertname: WikiparqReleaseStalled, exp_alerts: *stalled}
      - {eval_time: 52m, alertname: WikiparqReleaseStalled}

  - name: cancelling ends a stall
    interval: 1m
    input_series:
      - {series: 'wikiparq_release_last_progress_timestamp_seconds{job="wikiparq-monitor"}', values: 1x60}
      - {series: 'wikiparq_release_cancelled{job="wikiparq-monitor"}', values: 0x40 1x20}
    alert_rule_test:
      - {eval_time: 40m, alertname: WikiparqReleaseStalled, exp_alerts: *stalled}
      - {eval_time: 42m, alertname: WikiparqReleaseStalled}

  - name: a promoted release is not stalled
    interval: 1m
    input_series:
      - {series: 'wikiparq_release_last_progress_timestamp_seconds{job="wikiparq-monitor"}', values: 1x60}
      - {series: 'wikiparq_release_progress_ratio{job="wikiparq-monitor"}', values: 1x60}
      - {series: 'wikiparq_release_running{job="wikiparq-monitor"}', values: 0x60}
    alert_rule_test:
      - {eval_time: 60m, alertname: WikiparqReleaseStalled}

  - name: jobs wait until a worker comes, and an empty queue needs none
    interval: 1m
    input_series:
      - {series: 'rabbitmq_queue_messages_ready{queue="wikiparq.jobs.v3"}', values: 0x19 7x20}
      - {series: 'rabbitmq_queue_consumers{queue="wikiparq.jobs.v3"}', values: 0x34 1x5}
      - {series: 'rabbitmq_queue_messages_ready{queue="wikiparq.dead.v3"}', values: 1x40}
    alert_rule_test:
      - {eval_time: 29m, alertname: WikiparqNoWorkers}
      - eval_time: 31m
        alertname: WikiparqNoWorkers
        exp_alerts:
          - exp_labels: {severity: critical, queue: wikiparq.jobs.v3}
            exp_annotations: {summary: "Jobs wait in wikiparq.jobs.v3, and no worker takes them."}
      - {eval_time: 36m, alertname: WikiparqNoWorkers}

  - name: a release is overdue until the next one
    interval: 5m
    input_series:
      - {series: 'wikiparq_latest_release_timestamp_seconds{job="wikiparq-monitor"}', values: 1x2327 698400x24}
    alert_rule_test:
      - {eval_time: 7d23h, alertname: WikiparqNoNewRelease}
      - eval_time: 8d1h
        alertname: WikiparqNoNewRelease
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: The latest release is more than eight days old.}
      - {eval_time: 8d3h, alertname: WikiparqNoNewRelease}

  - name: an empty store has eight days for its first release
    interval: 5m
    input_series:
      - {series: 'wikiparq_latest_release_timestamp_seconds{job="wikiparq-monitor"}', values: 0x2327 698400x24}
      - {series: 'wikiparq_release_last_progress_timestamp_seconds{job="wikiparq-monitor"}', values: 0x24}
    alert_rule_test:
      - {eval_time: 1h, alertname: WikiparqReleaseStalled}
      - {eval_time: 7d23h, alertname: WikiparqNoFirstRelease}
      - {eval_time: 8d1h, alertname: WikiparqNoNewRelease}
      - eval_time: 8d1h
        alertname: WikiparqNoFirstRelease
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: The store has had no latest release for eight days.}
      - {eval_time: 8d3h, alertname: WikiparqNoFirstRelease}

  - name: a monitor is missed until it is back
    interval: 1m
    input_series:
      - {series: 'up{job="wikiparq-monitor"}', values: 1x4 0x14 1x5}
    alert_rule_test:
      - {eval_time: 14m, alertname: WikiparqMonitorDown}
      - eval_time: 16m
        alertname: WikiparqMonitorDown
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "The monitor is not scraped, so the alerts on releases cannot fire."}
      - {eval_time: 21m, alertname: WikiparqMonitorDown}
