class IdError(Exception):
    """No ID can be issued safely at this moment."""


class ClockError(IdError):
    """The clock went too far back, or lies outside what the layout can hold."""


class LeaseError(IdError):
    """This process cannot prove that it holds a node number."""
