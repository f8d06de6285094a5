"""Serves the API's routes that the crowd does not hit at once, and so can afford Django and DRF."""
