"""The entry rules: who may try to buy, and when."""
