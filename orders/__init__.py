"""This app turns claims into orders, and follows each order to its payment or its expiry."""
