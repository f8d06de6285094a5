"""The local stack: real servers on loopback, under supervisord."""
