# For `promtool test rules`. `well` has nothing wrong, and no alert may fire for it.
rule_files: [../../examples/prometheus/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - { series: 'jobguard_up{server="well"}', values: 1x1600 }
      - { series: 'jobguard_last_sweep_timestamp_seconds{server="well"}', values: 0+60x1600 }
      - { series: 'jobguard_job_guarded{server="well",agent_job="Backup - LOG"}', values: 1x1600 }
      - { series: 'jobguard_job_failure_streak{server="well",agent_job="Backup - LOG"}', values: 2x1600 }
      - { series: 'jobguard_job_last_success_timestamp_seconds{server="well",agent_job="Backup - LOG"}', values: 0+60x1600 }
      - { series: 'jobguard_job_last_success_timestamp_seconds{server="well",agent_job="Backup catalog"}', values: 0x1600 }
      - { series: 'jobguard_queue_age_seconds{server="well",agent_job="Import"}', values: 0+60x1600 }
      - { series: 'jobguard_job_paused{server="well",agent_job="Import"}', values: 1x1600 }
      - { series: 'jobguard_agent_up{server="ill"}', values: 0x1600 }
      - { series: 'jobguard_faults{server="ill"}', values: 1x1600 }
      - { series: 'jobguard_up{server="down"}', values: 0x1600 }
      - { series: 'jobguard_up{server="gone"}', values: 1x1400 }
      - { series: 'jobguard_last_sweep_timestamp_seconds{server="ill"}', values: 60x1600 }
      - { series: 'jobguard_job_guarded{server="ill",agent_job="ETL"}', values: 0x1600 }
      - { series: 'jobguard_job_guard_broken{server="ill",agent_job="ETL"}', values: 1x1600 }
      - { series: 'jobguard_job_failure_streak{server="ill",agent_job="ETL"}', values: 3x1600 }
      - { series: 'jobguard_job_running_since_timestamp_seconds{server="ill",agent_job="ETL"}', values: 60x1600 }
      - { series: 'jobguard_job_last_success_timestamp_seconds{server="ill",agent_job="DatabaseBackup - USER_DATABASES - LOG"}', values: 0x1600 }
      - { series: 'jobguard_queue_age_seconds{server="ill",agent_job="Import"}', values: 0+60x1600 }
    promql_expr_test:
      - expr: count by (alertname, server) (ALERTS{alertstate="firing"})
        eval_time: 25h
        exp_samples:
          - { labels: '{alertname="JobguardServerDown",server="down"}', value: 1 }
          - { labels: '{alertname="JobguardServerGone",server="gone"}', value: 1 }
          - { labels: '{alertname="JobguardAgentStopped",server="ill"}', value: 1 }
          - { labels: '{alertname="JobguardFaults",server="ill"}', value: 1 }
          - { labels: '{alertname="JobguardSweepStale",server="ill"}', value: 1 }
          - { labels: '{alertname="JobguardJobUnguarded",server="ill"}', value: 1 }
          - { labels: '{alertname="JobguardGuardBroken",server="ill"}', value: 1 }
          - { labels: '{alertname="JobguardJobFailing",server="ill"}', value: 1 }
          - { labels: '{alertname="JobguardLogBackupLate",server="ill"}', value: 1 }
          - { labels: '{alertname="JobguardJobRunningLong",server="ill"}', value: 1 }
          - { labels: '{alertname="JobguardQueueStuck",server="ill"}', value: 1 }
  - interval: 1m
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 11m
        exp_samples:
          - { labels: '{alertname="JobguardMetricsMissing"}', value: 1 }
