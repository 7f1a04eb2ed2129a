"""Hosts with several customers: the stream that a mail belongs to, by its recipients' domains."""
