"""This app keeps what is for sale: goods, sales, variants and their stock."""
