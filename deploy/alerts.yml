# Prometheus rules, for a scrape job named seckill. Each description says what to do.
groups:
  - name: seckill
    rules:
      - alert: SeckillDown
        expr: up{job="seckill"} == 0
        for: 30s
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} does not answer."
          description: >
            Restart that web server. Accepted purchases are safe in PostgreSQL.
      - alert: SeckillStoreDown
        expr: min by (store) (seckill_store_up) == 0
        for: 15s
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.store }} does not answer, or is read-only."
          description: >
            Bring the store back, or point its address at the primary. Seckill reconnects by itself.
      - alert: SeckillProcessMissing
        expr: max by (role) (seckill_running) == 0
        for: 30s
        labels: {severity: page}
        annotations:
          summary: "No process has the role {{ $labels.role }}."
          description: >
            Start beat, or a worker for that queue. If it runs, check that it reaches the broker.
      - alert: SeckillRefusingPurchases
        expr: >
          sum(rate(seckill_answers_total{code=~"unavailable|internal_error", route="purchases"}[1m]))
          / sum(rate(seckill_answers_total{route="purchases"}[1m])) > 0.01
          or max(seckill_breaker_open) == 1
        for: 30s
        labels: {severity: page}
        annotations:
          summary: "Buyers are getting 503."
          description: >
            Read `/readyz` and the web log. Look for a store that is down, a Redis that is full, a
            sale that is being rebuilt, a full backlog or a wrong clock.
      - alert: SeckillBacklogOld
        expr: max by (sale) (seckill_backlog_age_seconds) > 30
        for: 30s
        labels: {severity: page}
        annotations:
          summary: "Winners of sale {{ $labels.sale }} are waiting for their orders."
          description: >
            Check the workers and PostgreSQL, and look for a session that holds the sale's row. The
            worker's log names any error that keeps claims queued.
      - alert: SeckillSaleMissing
        expr: max(seckill_sales_missing) > 0
        for: 30s
        labels: {severity: page}
        annotations:
          summary: "Redis lacks a live sale, and nothing has loaded it."
          description: >
            Check beat, or run `seckill reconcile`.
      - alert: SeckillSaleUnknown
        expr: max(seckill_sales_unknown) > 0
        labels: {severity: page}
        annotations:
          summary: "Redis has a sale that PostgreSQL lacks."
          description: >
            PostgreSQL was restored, or is the wrong one. Follow "Back up and restore" in
            docs/operations.md. `seckill reconcile SALE` prints the sale's purchases, and removes
            it.
      - alert: SeckillCommitsLost
        expr: max(seckill_losses) > 0
        labels: {severity: page}
        annotations:
          summary: "PostgreSQL has lost commits that Redis saw."
          description: >
            Follow "If PostgreSQL has lost commits" in docs/operations.md. Until then the sale is
            paused, and its orders do not expire.
      - alert: SeckillClaimsRejected
        expr: max(seckill_claims_rejected) > 0
        labels: {severity: page}
        annotations:
          summary: "An accepted purchase could not be stored."
          description: >
            Read the reason under "Rejected claims" in the admin. Remove the cause, or give them up.
      - alert: SeckillExpiryLate
        expr: max(seckill_expiry_lag_seconds) > 60
        for: 30s
        labels: {severity: page}
        annotations:
          summary: "Unpaid orders are keeping their units."
          description: >
            Start beat, and review any loss of commits. After an outage, expiry waits for the shop's
            retries on purpose. So it does while a crowd's checkouts are being closed, or a provider
            fails.
      - alert: SeckillProviderFailing
        expr: max by (provider) (seckill_checkouts_failing) > 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "Calls to open or close checkouts at {{ $labels.provider }} fail."
          description: >
            Read the error on the admin's first page. Check the provider's status, and that web and
            beat have the right keys. Its orders keep their units meanwhile. If the outage lasts,
            you can release them.
      - alert: SeckillDrawLate
        expr: max(seckill_draw_lag_seconds) > 90
        for: 30s
        labels: {severity: page}
        annotations:
          summary: "A raffle is due, and has not been drawn."
          description: >
            Start beat. If the admin's first page says that the beacon gives no round, check the
            relay, or name another in `SECKILL_BEACON_URL`. The draw then goes on by itself.
      - alert: SeckillRedisFilling
        expr: max by (store) (seckill_redis_memory_ratio) > 0.8
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.store }} is near its maxmemory."
          description: >
            Raise `maxmemory`. A full Redis refuses purchases, or evicts keys that must then be
            rebuilt.
      - alert: SeckillRepaired
        expr: >
          max(increase(seckill_drift_mended_units_total[10m])) > 0
          or max(increase(seckill_rebuilds_total[10m])) > 0
        labels: {severity: ticket}
        annotations:
          summary: "Redis disagreed with PostgreSQL, and was repaired."
          description: >
            It is expected after a restart or a failover of Redis. Otherwise look for evictions, and
            run `seckill audit`.
      - alert: SeckillWebhooksLate
        expr: max(seckill_webhook_lag_seconds) > 60
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "Webhooks are due, and are not being sent."
          description: >
            Check the worker for `webhooks`, beat, and how fast the shop answers. After a 410, use
            "Send again".
      - alert: SeckillWebhookEndpointFailing
        expr: max(seckill_webhook_failing_seconds) > 120
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "The shop's endpoint is down, or refuses webhooks."
          description: >
            The shop has not taken a webhook that is three minutes old. Read its last error under
            "Webhooks", and fix the endpoint or `SECKILL_WEBHOOK_URL`. Then use "Send again" on the
            pending ones: their next try may be hours away, and after a 410 there is none.
      - alert: SeckillWebhooksFailed
        expr: max(seckill_webhooks_failed) > 0
        labels: {severity: ticket}
        annotations:
          summary: "The shop has missed webhooks."
          description: >
            Fix the shop's endpoint, then use "Send again" in the admin.
      - alert: SeckillMailLate
        expr: max(seckill_mail_lag_seconds) > 120
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "Mail to buyers is due, and is not being sent."
          description: >
            The admin's first page has the server's error. Mend the server or `EMAIL_URL`, which
            beat needs too, and the mail goes out by itself. Extend the orders of winners who hear
            late.
      - alert: SeckillMailRefused
        expr: max(seckill_mail_refused) > 0
        for: 2m
        labels: {severity: ticket}
        annotations:
          summary: "The mail server keeps refusing mail to buyers."
          description: >
            The admin's first page has the SMTP code. One full mailbox needs nothing. If many are
            refused, check the server's quota, and that it relays for `SECKILL_MAIL_FROM`.
      - alert: SeckillRefundsDue
        expr: max(seckill_refunds_due) > 0
        for: 1h
        labels: {severity: ticket}
        annotations:
          summary: "Buyers are owed money."
          description: >
            Refund them, then mark them in the admin. They include refunds that failed.
      - alert: SeckillCallbacksRefused
        expr: max(seckill_callbacks_refused) > 0
        labels: {severity: page}
        annotations:
          summary: "A signed payment callback could not be used."
          description: >
            Read them under "Refused callbacks". Correct the sender or the settings, have them sent
            again, and delete them.
      - alert: SeckillJobFailing
        expr: max by (job_name) (increase(seckill_job_failures_total[2m])) > 3
        labels: {severity: page}
        annotations:
          summary: "The background job {{ $labels.job_name }} keeps failing."
          description: >
            Search the logs for the job's name: each failure is there with its cause, and its sale
            if it has one. The job is tried again by itself. `sign-in keys` usually means that the
            identity provider is down.
