# docs/deploy.md says what to do about each. `max` drops the labels, so that a new monitor does not start a new alert.
groups:
  - name: wikiparq
    rules:
      - alert: WikiparqReleaseFailed
        expr: max(wikiparq_release_failed{job="wikiparq-monitor"}) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A release has failed. `wikiparq status` says why.

      # Whether or not its coordinator is alive. An empty store has a timestamp of 0.
      - alert: WikiparqReleaseStalled
        expr: |
          time() - max(wikiparq_release_last_progress_timestamp_seconds{job="wikiparq-monitor"} > 0) > 30 * 60
          unless (
            max(wikiparq_release_progress_ratio{job="wikiparq-monitor"}) == 1
            and max(wikiparq_release_running{job="wikiparq-monitor"}) == 0
          )
          unless max(wikiparq_release_failed{job="wikiparq-monitor"}) == 1
          unless max(wikiparq_release_cancelled{job="wikiparq-monitor"}) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: An unfinished release has made no progress for 30 minutes.

      # Long enough to scale up from zero, on a new node.
      - alert: WikiparqNoWorkers
        expr: |
          max by (queue) (rabbitmq_queue_messages_ready{queue=~"wikiparq.jobs.+"}) > 0
          unless max by (queue) (rabbitmq_queue_consumers{queue=~"wikiparq.jobs.+"}) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Jobs wait in {{ $labels.queue }}, and no worker takes them.

      - alert: WikiparqNoNewRelease
        expr: time() - max(wikiparq_latest_release_timestamp_seconds{job="wikiparq-monitor"} > 0) > 8 * 24 * 60 * 60
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: The latest release is more than eight days old.

      - alert: WikiparqNoFirstRelease
        expr: max(wikiparq_latest_release_timestamp_seconds{job="wikiparq-monitor"}) == 0
        for: 8d
        labels: {severity: warning}
        annotations:
          summary: The store has had no latest release for eight days.

      - alert: WikiparqMonitorDown
        expr: absent(up{job="wikiparq-monitor"} == 1)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The monitor is not scraped, so the alerts on releases cannot fire.
