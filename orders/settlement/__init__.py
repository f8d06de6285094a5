"""Turns claims into orders."""
