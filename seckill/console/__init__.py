"""Serves the operators' pages, which are the Django admin and a live console inside it."""
