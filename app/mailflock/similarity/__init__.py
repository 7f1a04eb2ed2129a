"""Fingerprints, the pair features Φ between them, and the model that weighs those. No I/O."""
