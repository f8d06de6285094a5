"""The operators' side: the Django admin, and the live console inside it."""
