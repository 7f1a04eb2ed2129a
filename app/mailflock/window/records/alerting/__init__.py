"""Alerts, and the counts that raise them."""
