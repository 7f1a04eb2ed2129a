"""Measuring a model and a decoder against labelled mail."""
