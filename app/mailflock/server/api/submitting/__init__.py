"""The routes that take mail."""
