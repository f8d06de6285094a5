"""Stand-ins for the payment providers, on loopback. Each is written from its provider's own docs.

They share no code with the product, and none has been compared with the real service.
"""
