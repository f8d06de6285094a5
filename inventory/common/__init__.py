"""What every layer needs: errors, IDs, rates and idempotency."""
