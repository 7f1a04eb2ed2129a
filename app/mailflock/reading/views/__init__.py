"""Turns what a mail says, and how it is built, into the views of its fingerprint."""
