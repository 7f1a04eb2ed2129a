"""Erasing mail, and making what is stored obey the privacy settings."""
