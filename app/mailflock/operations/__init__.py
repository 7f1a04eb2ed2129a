"""What an operator does: verdicts, corrections, erasure, explanations, backups and expiry."""
