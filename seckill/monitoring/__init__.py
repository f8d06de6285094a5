"""This package tells operators how Seckill is doing, by logs, metrics and health checks."""
