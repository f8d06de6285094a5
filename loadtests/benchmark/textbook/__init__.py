"""The baseline: the flash sale of the textbooks, in the same stack and with nothing extra."""
