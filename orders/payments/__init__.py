"""Money that the shop reports."""
