"""One mail's way, from its bytes to its batch and action. `admission.py` reads top to bottom."""
