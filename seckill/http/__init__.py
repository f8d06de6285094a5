"""HTTP itself: connections, requests and answers, and the bridge to Django. It knows no sale.

There are two ways in. `seckill web` uses `listener` and `connection`, and any ASGI server can use
`asgi`. Both hand each request to an `Application`, which is the gate.
"""
