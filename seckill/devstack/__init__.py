"""Runs real servers on this machine, for `up`, `demo` and the tests. Serving never needs it."""
