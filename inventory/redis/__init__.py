"""This package reaches Redis, be it one server, a Sentinel group or a Cluster. It knows no sale."""
