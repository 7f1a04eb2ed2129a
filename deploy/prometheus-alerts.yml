# Alert rules for Prometheus. Name this file under `rule_files`, and call the scrape job `mailflock`.
groups:
  - name: mailflock
    rules:
      - alert: MailflockDown
        expr: up{job="mailflock"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer"
          description: It has stopped, or it started while its store was down. See its log.

      - alert: MailflockStoreDown
        expr: mailflock_store_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach its store"
          description: No verdict or rule applies. The service recovers by itself once the store answers.

      - alert: MailflockStoreRefusesMail
        expr: >
          sum without (outcome) (rate(mailflock_mails_total{outcome="store_error"}[5m]))
          / sum without (outcome) (rate(mailflock_mails_total[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The store refuses {{ $value | humanizePercentage }} of the mail of {{ $labels.stream }}"
          description: If it is up, Redis's memory or SQLite's disk is full. Make room, or lower window_size.

      - alert: MailflockStoreReadOnly
        expr: mailflock_store_writable == 0 and mailflock_store_up == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The store of {{ $labels.instance }} takes no mail"
          description: Verdicts still hold, but no new campaign is seen. /readyz gives the cause.

      - alert: MailflockStoreLosesVerdicts
        expr: mailflock_store_risk{kind!="no_persistence"} == 1
        labels: {severity: critical}
        annotations:
          summary: "The store of {{ $labels.instance }} is {{ $labels.kind }}"
          description: Verdicts are gone, or can go at any time. The log and the console say what to do.

      - alert: MailflockStoreNotPersistent
        expr: mailflock_store_risk{kind="no_persistence"} == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "A restart of the store of {{ $labels.instance }} would lose verdicts"
          description: Set appendonly yes in Redis.

      - alert: MailflockHoldsNotRecorded
        expr: increase(mailflock_late_records_total{action="hold",state="lost"}[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} had mail held that it could not record"
          description: The mail stays in the hold queue, in no list of mailflock's. The log has the queue ids.

      - alert: MailflockHostsDiffer
        expr: mailflock_differing_settings > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has other settings than another host of its store"
          description: What happens to a mail depends on its host. `mailflock hosts` names the settings.

      - alert: MailflockOverloaded
        expr: rate(mailflock_shed_requests_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps shedding requests"
          description: Add workers, or see whether the store is slow.

      - alert: MailflockSlow
        expr: >
          histogram_quantile(0.99, rate(mailflock_post_seconds_bucket[5m])) > 0.5
          or histogram_quantile(0.99, rate(mailflock_milter_seconds_bucket[5m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "One mail in 100 waits {{ $value | humanizeDuration }} for {{ $labels.instance }}"
          description: Add workers, or see whether the store is slow.

      - alert: MailflockMailUnscanned
        expr: rate(mailflock_milter_unscanned_total[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The milter of {{ $labels.instance }} keeps leaving mail unscanned: {{ $labels.cause }}"
          description: No verdict or rule reaches that mail. The log has each queue id with the details.

      # A window that is young because it is new is still growing.
      - alert: MailflockWindowShort
        expr: >
          mailflock_window_age_seconds < 3600 and mailflock_window_mails > 0
          and delta(mailflock_window_age_seconds[30m]) < 900
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The window of {{ $labels.stream }} holds only {{ $value | humanizeDuration }} of mail"
          description: A slower campaign is not seen. Raise window_size.

      - alert: MailflockWebhookFails
        expr: mailflock_webhook_waiting > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The webhook has not taken {{ $value }} alerts of {{ $labels.stream }}"
          description: Each is tried for about a day. `mailflock alerts` lists them.

      - alert: MailflockWebhookGaveUp
        expr: increase(mailflock_webhook_posts_total{outcome="given_up"}[1d]) > 0
        labels: {severity: warning}
        annotations:
          summary: "An alert of {{ $labels.instance }} never reached the webhook"
          description: "`mailflock alerts` lists it."

      - alert: MailflockOutboundBurst
        expr: increase(mailflock_alerts_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A sender in {{ $labels.stream }} has too many recipients, or a rule has given a verdict"
          description: An account may be hijacked. `mailflock alerts` says what happened.
