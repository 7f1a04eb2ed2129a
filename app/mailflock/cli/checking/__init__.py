"""`mailflock check`."""
