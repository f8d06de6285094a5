"""Applies shared rules to Django's routes. A shop's own views may use `rate_limit` too."""
