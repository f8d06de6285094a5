"""ASGI middleware that answers the routes which the whole crowd calls."""
