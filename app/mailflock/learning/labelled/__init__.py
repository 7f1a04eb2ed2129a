"""Mail whose batches are known."""
