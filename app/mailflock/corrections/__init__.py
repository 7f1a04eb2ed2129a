"""An operator's corrections: merging, splitting and confirming batches."""
