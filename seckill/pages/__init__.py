"""Serves the buyers' pages, so that a shop can run a sale without building any of its own."""
