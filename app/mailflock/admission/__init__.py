"""A mail's way in. `admission.py` reads from top to bottom."""
