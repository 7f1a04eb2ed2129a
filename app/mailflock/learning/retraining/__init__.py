"""Fitting the model in use to corrections, and judging whether the result may replace it."""
