"""Fault runs across several hosts, each of which is a network namespace with a clock of its own."""
