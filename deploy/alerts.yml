# Prometheus rules, for a scrape job named seckill. docs/operations.md says what to do on each.
groups:
  - name: seckill
    rules:
      - alert: SeckillDown
        expr: up{job="seckill"} == 0
        for: 30s
        labels: {severity: page}
        annotations: {summary: "{{ $labels.instance }} does not answer."}
      - alert: SeckillStoreDown
        expr: min by (store) (seckill_store_up) == 0
        for: 15s
        labels: {severity: page}
        annotations: {summary: "{{ $labels.store }} does not answer, or is read-only."}
      - alert: SeckillProcessMissing
        expr: max by (role) (seckill_running) == 0
        for: 30s
        labels: {severity: page}
        annotations: {summary: "No process has the role {{ $labels.role }}."}
      - alert: SeckillRefusingPurchases
        expr: >
          sum(rate(seckill_answers_total{code=~"unavailable|internal_error", route="purchases"}[1m]))
          / sum(rate(seckill_answers_total{route="purchases"}[1m])) > 0.01
          or max(seckill_breaker_open) == 1
        for: 30s
        labels: {severity: page}
        annotations: {summary: "Buyers are getting 503."}
      - alert: SeckillBacklogOld
        expr: max by (sale) (seckill_backlog_age_seconds) > 30
        for: 30s
        labels: {severity: page}
        annotations: {summary: "Winners of sale {{ $labels.sale }} are waiting for their orders."}
      - alert: SeckillSaleMissing
        expr: max(seckill_sales_missing) > 0
        for: 30s
        labels: {severity: page}
        annotations: {summary: "Redis lacks a live sale, and nothing has loaded it."}
      - alert: SeckillSaleUnknown
        expr: max(seckill_sales_unknown) > 0
        labels: {severity: page}
        annotations: {summary: "Redis has a sale that PostgreSQL lacks."}
      - alert: SeckillCommitsLost
        expr: max(seckill_losses) > 0
        labels: {severity: page}
        annotations: {summary: "PostgreSQL has lost commits that Redis saw."}
      - alert: SeckillClaimsRejected
        expr: max(seckill_claims_rejected) > 0
        labels: {severity: page}
        annotations: {summary: "An accepted purchase could not be stored."}
      - alert: SeckillExpiryLate
        expr: max(seckill_expiry_lag_seconds) > 60
        for: 30s
        labels: {severity: page}
        annotations: {summary: "Unpaid orders are keeping their units."}
      - alert: SeckillProviderFailing
        expr: max by (provider) (seckill_checkouts_failing) > 0
        for: 1m
        labels: {severity: page}
        annotations: {summary: "Calls to open or close checkouts at {{ $labels.provider }} fail."}
      - alert: SeckillDrawLate
        expr: max(seckill_draw_lag_seconds) > 90
        for: 30s
        labels: {severity: page}
        annotations: {summary: "A raffle is due, and has not been drawn."}
      - alert: SeckillRedisFilling
        expr: max by (store) (seckill_redis_memory_ratio) > 0.8
        for: 1m
        labels: {severity: page}
        annotations: {summary: "{{ $labels.store }} is near its maxmemory."}
      - alert: SeckillRepaired
        expr: >
          max(increase(seckill_drift_mended_units_total[10m])) > 0
          or max(increase(seckill_rebuilds_total[10m])) > 0
        labels: {severity: ticket}
        annotations: {summary: "Redis disagreed with PostgreSQL, and was repaired."}
      - alert: SeckillWebhooksLate
        expr: max(seckill_webhook_lag_seconds) > 60
        for: 1m
        labels: {severity: page}
        annotations: {summary: "Webhooks are due, and are not being sent."}
      - alert: SeckillWebhookEndpointFailing
        expr: max(seckill_webhook_failing_seconds) > 120
        for: 1m
        labels: {severity: page}
        annotations: {summary: "The shop's endpoint is down, or refuses webhooks."}
      - alert: SeckillWebhooksFailed
        expr: max(seckill_webhooks_failed) > 0
        labels: {severity: ticket}
        annotations: {summary: "The shop has missed webhooks."}
      - alert: SeckillMailLate
        expr: max(seckill_mail_lag_seconds) > 120
        for: 1m
        labels: {severity: page}
        annotations: {summary: "Mail to buyers is due, and is not being sent."}
      - alert: SeckillMailRefused
        expr: max(seckill_mail_refused) > 0
        for: 2m
        labels: {severity: ticket}
        annotations: {summary: "The mail server keeps refusing mail to buyers."}
      - alert: SeckillRefundsDue
        expr: max(seckill_refunds_due) > 0
        for: 1h
        labels: {severity: ticket}
        annotations: {summary: "Buyers are owed money."}
      - alert: SeckillCallbacksRefused
        expr: max(seckill_callbacks_refused) > 0
        labels: {severity: page}
        annotations: {summary: "A signed payment callback could not be used."}
      - alert: SeckillJobFailing
        expr: max by (job_name) (increase(seckill_job_failures_total[2m])) > 3
        labels: {severity: page}
        annotations: {summary: "The background job {{ $labels.job_name }} keeps failing."}
