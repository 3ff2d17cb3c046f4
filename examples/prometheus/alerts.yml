# Alert rules for the metrics of `jobguard metrics` and `jobguard sweep --every 1m --metrics-port PORT`.
groups:
  - name: jobguard
    rules:
      - alert: JobguardMetricsMissing
        expr: absent(jobguard_up)
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: Prometheus has no metrics from jobguard, so none of its other alerts can fire.

      - alert: JobguardServerGone
        expr: (last_over_time(jobguard_up[1d]) unless on (server) jobguard_up) and on () jobguard_up
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "The metrics of {{ $labels.server }} have stopped coming."

      - alert: JobguardServerDown
        expr: jobguard_up == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "jobguard cannot read {{ $labels.server }}."

      - alert: JobguardAgentStopped
        expr: jobguard_agent_up == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "SQL Server Agent is not running on {{ $labels.server }}."

      - alert: JobguardFaults
        expr: jobguard_faults > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "A policy or a queue on {{ $labels.server }} has a fault, which `jobguard status` shows."

      - alert: JobguardSweepStale
        expr: time() - jobguard_last_sweep_timestamp_seconds > 15 * 60
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "No sweep has finished on {{ $labels.server }} for 15 minutes."

      - alert: JobguardJobUnguarded
        expr: jobguard_job_guarded == 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Nothing guards {{ $labels.agent_job }} on {{ $labels.server }}. `jobguard doctor` names the cure."

      - alert: JobguardGuardBroken
        expr: jobguard_job_guard_broken == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "The check of {{ $labels.agent_job }} on {{ $labels.server }} is failing."

      - alert: JobguardJobFailing
        expr: jobguard_job_failure_streak >= 3
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.agent_job }} on {{ $labels.server }} has failed {{ $value }} times in a row."

      # Change the name to fit your log backups. A job with no success on record has the time 0, and so fires too.
      - alert: JobguardLogBackupLate
        expr: time() - jobguard_job_last_success_timestamp_seconds{agent_job=~"(?i).*backup.*\\blog\\b.*"} > 2 * 3600
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.agent_job }} on {{ $labels.server }} has not succeeded for two hours."

      - alert: JobguardJobRunningLong
        expr: time() - jobguard_job_running_since_timestamp_seconds > 24 * 3600
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.agent_job }} on {{ $labels.server }} has been running for more than a day."

      - alert: JobguardQueueStuck
        expr: jobguard_queue_age_seconds > 3600 unless jobguard_job_paused == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "A request for {{ $labels.agent_job }} on {{ $labels.server }} has waited for more than an hour."
