"""What the sweep does to keep a store within its settings."""
