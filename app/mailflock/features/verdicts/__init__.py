"""Giving, lifting and previewing verdicts. Whether one reaches a mail is decided in `engine/decide.py`."""
