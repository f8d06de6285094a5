"""The routes that DRF serves."""
