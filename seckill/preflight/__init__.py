"""Preflight says whether an installation, and a sale or a campaign, are ready. It only reads."""
