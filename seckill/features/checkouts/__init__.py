"""A checkout is a place where a buyer can pay for an order. It is closed before a unit is released.

opening.py opens one for a buyer. closing.py says what follows from a provider's answer, and
closer.py is the job that asks, at each provider's pace. releasing.py is an operator's way out.
"""
