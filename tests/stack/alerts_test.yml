# For `promtool test rules`. Each case is healthy for 150 s and then is not. Only its alert may fire.
rule_files: [../../deploy/alerts.yml]
evaluation_interval: 15s
tests:
  - interval: 15s
    input_series:
      - {series: 'up{job="seckill", instance="web:8000"}', values: 1+0x9 0+0x9}
    promql_expr_test:
      - &quiet {expr: ALERTS, eval_time: 135s, exp_samples: []}
      - expr: ALERTS
        eval_time: 270s
        exp_samples:
          - labels: 'ALERTS{alertname="SeckillDown", alertstate="firing", severity="page", instance="web:8000", job="seckill"}'
            value: 1
  - interval: 15s
    input_series:
      - {series: 'seckill_store_up{store="postgresql", instance="a"}', values: 1+0x19}
      - {series: 'seckill_store_up{store="postgresql", instance="b"}', values: 1+0x9 0+0x9}
    promql_expr_test:
      - *quiet
      - expr: ALERTS
        eval_time: 270s
        exp_samples:
          - labels: 'ALERTS{alertname="SeckillStoreDown", alertstate="firing", severity="page", store="postgresql"}'
            value: 1
  - interval: 15s
    input_series:
      - {series: 'seckill_running{role="beat"}', values: 1+0x9 0+0x9}
      - {series: 'seckill_running{role="settlement"}', values: 1+0x19}
    promql_expr_test:
      - *quiet
      - expr: ALERTS
        eval_time: 270s
        exp_samples:
          - labels: 'ALERTS{alertname="SeckillProcessMissing", alertstate="firing", severity="page", role="beat"}'
            value: 1
  - interval: 15s
    input_series:
      - {series: 'seckill_answers_total{route="purchases", code="sold_out"}', values: 0+1000x19}
      - {series: 'seckill_answers_total{route="purchases", code="unavailable"}', values: 0+1x9 100+100x9}
    promql_expr_test:
      - *quiet
      - expr: ALERTS
        eval_time: 270s
        exp_samples:
          - labels: 'ALERTS{alertname="SeckillRefusingPurchases", alertstate="firing", severity="page"}'
            value: 1
  - interval: 15s
    input_series:
      - {series: 'seckill_breaker_open{redis="redis:6379/0"}', values: 0+0x9 1+0x9}
    promql_expr_test:
      - *quiet
      - expr: ALERTS
        eval_time: 270s
        exp_samples:
          - labels: 'ALERTS{alertname="SeckillRefusingPurchases", alertstate="firing", severity="page"}'
            value: 1
  - interval: 15s
    input_series:
      - {series: 'seckill_backlog_age_seconds{sale="7"}', values: 5+0x9 40+0x9}
    promql_expr_test:
      - *quiet
      - expr: ALERTS
        eval_time: 270s
        exp_samples:
          - labels: 'ALERTS{alertname="SeckillBacklogOld", alertstate="firing", severity="page", sale="7"}'
            value: 1
  - interval: 15s
    input_series:
      - {series: 'seckill_sales_missing', values: 0+0x9 1+0x9}
    promql_expr_test:
      - *quiet
      - expr: ALERTS
        eval_time: 270s
        exp_samples:
          - labels: 'ALERTS{alertname="SeckillSaleMissing", alertstate="firing", severity="page"}'
            value: 1
  - interval: 15s
    input_series:
      - {series: 'seckill_sales_unknown', values: 0+0x9 1+0x9}
    promql_expr_test:
      - *quiet
      - expr: ALERTS
        eval_time: 270s
        exp_samples:
          - labels: 'ALERTS{alertname="SeckillSaleUnknown", alertstate="firing", severity="page"}'
            value: 1
  - interval: 15s
    input_series:
      - {series: 'seckill_losses', values: 0+0x9 1+0x9}
    promql_expr_test:
      - *quiet
      - expr: ALERTS
        eval_time: 270s
        exp_samples:
          - labels: 'ALERTS{alertname="SeckillCommitsLost", alertstate="firing", severity="page"}'
            value: 1
  - interval: 15s
    input_series:
      - {series: 'seckill_expiry_lag_seconds', values: 2+0x9 90+0x9}
    promql_expr_test:
      - *quiet
      - expr: ALERTS
        eval_time: 270s
        exp_samples:
          - labels: 'ALERTS{alertname="SeckillExpiryLate", alertstate="firing", severity="page"}'
            value: 1
  - interval: 15s
    input_series:
      - {series: 'seckill_redis_memory_ratio{store="redis:6379/0"}', values: 0.7+0x9 0.9+0x9}
    promql_expr_test:
      - *quiet
      - expr: ALERTS
        eval_time: 270s
        exp_samples:
          - labels: 'ALERTS{alertname="SeckillRedisFilling", alertstate="firing", severity="page", store="redis:6379/0"}'
            value: 1
  - interval: 15s
    input_series:
      - {series: 'seckill_drift_mended_units_total', values: 3+0x9 4+0x9}
      - {series: 'seckill_rebuilds_total', values: 1+0x19}
    promql_expr_test:
      - *quiet
      - expr: ALERTS
        eval_time: 270s
        exp_samples:
          - labels: 'ALERTS{alertname="SeckillRepaired", alertstate="firing", severity="ticket"}'
            value: 1
  - interval: 15s
    input_series:
      - {series: 'seckill_drift_mended_units_total', values: 3+0x19}
      - {series: 'seckill_rebuilds_total', values: 1+0x9 2+0x9}
    promql_expr_test:
      - *quiet
      - expr: ALERTS
        eval_time: 270s
        exp_samples:
          - labels: 'ALERTS{alertname="SeckillRepaired", alertstate="firing", severity="ticket"}'
            value: 1
  - interval: 15s
    input_series:
      - {series: 'seckill_webhook_lag_seconds', values: 2+0x9 90+0x9}
    promql_expr_test:
      - *quiet
      - expr: ALERTS
        eval_time: 270s
        exp_samples:
          - labels: 'ALERTS{alertname="SeckillWebhooksLate", alertstate="firing", severity="page"}'
            value: 1
  - interval: 15s
    input_series:
      # The first failure is mended by its fifth try. The second lasts.
      - {series: 'seckill_webhook_failing_seconds', values: 0+15x6 0+0x2 135+15x9}
    promql_expr_test:
      - *quiet
      - expr: ALERTS
        eval_time: 270s
        exp_samples:
          - labels: 'ALERTS{alertname="SeckillWebhookEndpointFailing", alertstate="firing", severity="page"}'
            value: 1
  - interval: 15s
    input_series:
      - {series: 'seckill_webhooks_failed', values: 0+0x9 1+0x9}
    promql_expr_test:
      - *quiet
      - expr: ALERTS
        eval_time: 270s
        exp_samples:
          - labels: 'ALERTS{alertname="SeckillWebhooksFailed", alertstate="firing", severity="ticket"}'
            value: 1
  - interval: 15s
    input_series:
      - {series: 'seckill_refunds_due', values: 0+0x9 1+0x299}
    promql_expr_test:
      - *quiet
      - expr: ALERTS
        eval_time: 65m
        exp_samples:
          - labels: 'ALERTS{alertname="SeckillRefundsDue", alertstate="firing", severity="ticket"}'
            value: 1
  - interval: 15s
    input_series:
      - {series: 'seckill_claims_rejected', values: 0+0x9 1+0x9}
    promql_expr_test:
      - *quiet
      - expr: ALERTS
        eval_time: 270s
        exp_samples:
          - labels: 'ALERTS{alertname="SeckillClaimsRejected", alertstate="firing", severity="page"}'
            value: 1
  - interval: 15s
    input_series:
      - {series: 'seckill_callbacks_refused', values: 0+0x9 1+0x9}
    promql_expr_test:
      - *quiet
      - expr: ALERTS
        eval_time: 270s
        exp_samples:
          - labels: 'ALERTS{alertname="SeckillCallbacksRefused", alertstate="firing", severity="page"}'
            value: 1
  - interval: 15s
    input_series:
      - {series: 'seckill_job_failures_total{job_name="expiry"}', values: 1+0x9 31+30x9}
    promql_expr_test:
      - *quiet
      - expr: ALERTS
        eval_time: 270s
        exp_samples:
          - labels: 'ALERTS{alertname="SeckillJobFailing", alertstate="firing", job_name="expiry", severity="page"}'
            value: 1
  - interval: 15s
    input_series:
      - {series: 'seckill_checkouts_failing{provider="stripe"}', values: 0 1 1 0+0x6 3+0x9}
    promql_expr_test:
      - *quiet
      - expr: ALERTS
        eval_time: 270s
        exp_samples:
          - labels: 'ALERTS{alertname="SeckillProviderFailing", alertstate="firing", provider="stripe", severity="page"}'
            value: 1
  - interval: 15s
    input_series:
      - {series: 'seckill_draw_lag_seconds', values: 0 20 0+0x7 100+15x9}
    promql_expr_test:
      - *quiet
      - expr: ALERTS
        eval_time: 270s
        exp_samples:
          - labels: 'ALERTS{alertname="SeckillDrawLate", alertstate="firing", severity="page"}'
            value: 1
  - interval: 15s
    input_series:
      - {series: 'seckill_mail_lag_seconds', values: 0 20 0+0x7 130+15x9}
      - {series: 'seckill_mail_refused', values: 0 1 1 0+0x6 2+0x9}
    promql_expr_test:
      - *quiet
      - expr: ALERTS
        eval_time: 285s
        exp_samples:
          - labels: 'ALERTS{alertname="SeckillMailLate", alertstate="firing", severity="page"}'
            value: 1
          - labels: 'ALERTS{alertname="SeckillMailRefused", alertstate="firing", severity="ticket"}'
            value: 1
