"""Seckill against the textbook design, each on one core, with wrk on another."""
