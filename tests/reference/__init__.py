"""What the kernel does, in plain Python and with patterns. `same.py` holds the two against each other.

What the kernel calls in Python is shared with it. All that it does itself is said anew.
"""
