"""The HTML report of `mailflock evaluate`."""
