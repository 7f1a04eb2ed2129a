"""Turns a mail's bytes into a `Reading`, with no store and no policy. Start at `reading.py`."""
