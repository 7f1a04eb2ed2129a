"""Learning a model from labelled mail."""
