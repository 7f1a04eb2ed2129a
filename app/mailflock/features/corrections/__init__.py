"""Merging, splitting and confirming batches."""
