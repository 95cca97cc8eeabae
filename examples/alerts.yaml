# Prometheus alert rules for croft. With the Prometheus operator, put `groups` under a PrometheusRule's `spec`.
# A standby pod reports `croft_leader 0` and does no work, so rules about the work look at the leader alone.
groups:
  - name: croft
    rules:
      - alert: CroftNotSyncing
        expr: time() - croft_last_success_timestamp_seconds > 900 and croft_leader == 1 and croft_paused == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.namespace }} has not equalled git for 15 minutes"
          description: "Run `croft status -n {{ $labels.namespace }}`."
      - alert: CroftNoLeader
        expr: max by (namespace, job) (croft_leader) == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "No croft pod in {{ $labels.namespace }} is the leader, so nothing is synced"
      - alert: CroftGone
        expr: max by (namespace, job) (max_over_time(croft_leader[1h])) unless max by (namespace, job) (croft_leader)
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "croft in {{ $labels.namespace }} no longer answers"
      - alert: CroftDeletionsHeld
        expr: croft_held_deletions > 0 and croft_leader == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} deletions are held in {{ $labels.namespace }}"
          description: "`croft status` lists them, and `croft approve` lets them go ahead."
      - alert: CroftUnhealthyObjects
        expr: croft_unhealthy_objects > 0 and croft_leader == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} objects are not healthy in {{ $labels.namespace }}"
      - alert: CroftKeepsRepairingDrift
        expr: increase(croft_drift_repairs_total[30m]) > 10
        labels: { severity: info }
        annotations:
          summary: "Something keeps changing what croft applies in {{ $labels.namespace }}"
      - alert: CroftPausedForADay
        expr: croft_paused == 1 and croft_leader == 1
        for: 24h
        labels: { severity: info }
        annotations:
          summary: "croft has been paused in {{ $labels.namespace }} for a day"
