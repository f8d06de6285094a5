"""Once a sale is settled, its unsold units go back to the shop, each exactly once."""
