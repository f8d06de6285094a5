"""A raffle and a waiting list are one mechanism: entries that wait, by rank, for a variant's units.

entering.py stores an entry, and reading.py finds it again. draw.py ranks a raffle's entries, by the
rules of formula.py. ranks.py places any other entry, and offers.py gives free units to the first.
"""
