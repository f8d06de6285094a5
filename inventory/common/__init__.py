"""What every layer needs: errors, IDs, money, keys, rates and idempotency."""
