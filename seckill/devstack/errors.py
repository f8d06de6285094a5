"""Defines the local stack's error, which a command prints without a traceback."""

from django.core.management import CommandError


class StackError(CommandError):
    """Says in one line why the stack failed, and what to do about it."""
