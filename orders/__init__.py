"""This app turns claims into orders, and follows each order through payment, expiry or refund."""
