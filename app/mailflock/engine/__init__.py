"""The learned similarity: pair features, scores, the best batch for a mail, and model files."""
