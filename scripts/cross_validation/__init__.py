"""Cross-validation of the default model on the training streams. See models/README.md."""
