"""Tells the shop what happened to its orders."""
