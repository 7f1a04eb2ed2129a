"""Finds what a mail itself says, without quotes, hidden text, signatures or common blocks."""
