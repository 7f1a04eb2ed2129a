"""Raw bytes to `Mail`, and mail files to raw bytes."""
