"""Real servers on loopback, under supervisord. Only `up`, `demo` and the tests need this."""
