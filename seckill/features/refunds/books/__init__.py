"""The books have a row for each payment, refund and dispute. They are worked out when asked for.

movements.py divides one payment's tally into its refunds and disputes, transactions.py makes the
rows, api.py serves them, and export.py writes them as CSV.
"""
