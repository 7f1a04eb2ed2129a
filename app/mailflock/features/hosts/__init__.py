"""The hosts that share a store, and where their settings differ."""
