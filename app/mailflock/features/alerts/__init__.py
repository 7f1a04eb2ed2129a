"""Alerts: what raises them, whether they were dealt with, and their ways out, by webhook and by mail."""
