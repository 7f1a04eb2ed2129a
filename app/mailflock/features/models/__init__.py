"""Model files, and the models that are published through the store."""
