"""This package tells the shop what happened to its orders, by webhooks and by a feed."""
