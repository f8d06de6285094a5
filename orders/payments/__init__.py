"""Seckill moves no money. This package records the payments reported to it, and applies them."""
