"""Mail tells a buyer what became of their entry.

A win is queued in the transaction that makes its order, and results.py queues a raffle's result for
the other entrants. sending.py takes each in turn, and texts.py words it from what is true by then.
"""
