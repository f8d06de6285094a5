"""Each step is a shop's `buy`. It returns the order's ID, or the reason for a refusal."""
