"""In a sale that needs one, a winner gives a delivery address, and support can correct it."""
