"""This package turns the claims that are queued in Redis into orders in PostgreSQL."""
