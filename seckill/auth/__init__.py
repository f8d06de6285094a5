"""Finds out who is calling: a buyer with a token, an operator, or a stranger at an address."""
