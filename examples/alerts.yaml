# Prometheus alert rules for croft. With the Prometheus operator, put `groups` under a PrometheusRule's `spec`.
# A standby pod reports `croft_leader 0` and does no work, so rules about the work look at the leader alone.
groups:
  - name: croft
    rules:
      - alert: CroftNotSyncing
        # A pause, a commit that waits, a rollback and unhealthy objects each have an alert of their own.
        expr: >-
          time() - croft_last_success_timestamp_seconds > 900 and croft_leader == 1
          unless croft_paused == 1
          unless (croft_problems > 0 and croft_problems <= croft_commit_waiting + croft_rolled_back + croft_unhealthy_objects)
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
        for: 5m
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
      - alert: CroftRolledBack
        expr: croft_rolled_back == 1 and croft_leader == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.namespace }} runs an earlier commit in the place of one that was rolled back"
          description: "`croft status -n {{ $labels.namespace }}` says why. Push a fix."
      - alert: CroftHealthFlapping
        expr: increase(croft_health_transitions_total{to="unhealthy"}[1h]) > 3
        labels: { severity: warning }
        annotations:
          summary: "Objects keep breaking in {{ $labels.namespace }}"
      - alert: CroftCommitWaitingForDays
        expr: croft_commit_waiting == 1 and croft_leader == 1
        for: 3d
        labels: { severity: info }
        annotations:
          summary: "A commit has waited for three days in {{ $labels.namespace }}"
          description: "`croft status` names the freeze, the window or the rollback that holds it."
      - alert: CroftFrozenForAWeek
        expr: croft_frozen == 1 and croft_leader == 1
        for: 7d
        labels: { severity: info }
        annotations:
          summary: "{{ $labels.namespace }} has been frozen for a week"
          description: "`croft resume --freeze` ends the freeze."
      - alert: CroftCannotNotify
        expr: croft_notification_faults > 0 and croft_leader == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "croft in {{ $labels.namespace }} cannot deliver its notifications"
          description: "`croft status` names the receiver and the cause."
      - alert: CroftNotificationsDropped
        expr: increase(croft_notifications_total{result="dropped"}[1h]) > 0
        labels: { severity: warning }
        annotations:
          summary: "croft in {{ $labels.namespace }} has given up on some notifications"
