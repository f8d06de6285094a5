"""The baselines: the lesson's steps 2 and 4, behind DRF with a token and a rate limit."""
