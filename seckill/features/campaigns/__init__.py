"""A campaign is a named group of sales, with one page for buyers and one console for operators.

Its limit must be atomic with each purchase, so the core keeps it. See inventory/journal/chains.py.
"""
