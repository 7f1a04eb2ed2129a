"""Alerts: what raises them, whether they were dealt with, and those that wait for the webhook."""
