"""The two ways into the gate: `seckill web`'s own connections, and any ASGI server."""
