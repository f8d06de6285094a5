from django.core.management import CommandError


class StackError(CommandError):
    """One line that gives the reason and a remedy."""
