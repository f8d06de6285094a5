"""A generator raises one of these errors rather than risk issuing an ID twice."""


class IdError(Exception):
    """No ID can be issued safely at this moment."""


class ClockError(IdError):
    """The clock went too far back, or lies outside what the layout can represent."""


class LeaseError(IdError):
    """This process cannot prove that it has the lease on a node number."""
