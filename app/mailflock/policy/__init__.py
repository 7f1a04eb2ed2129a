"""Facts in, action out. Nothing here reads a store or changes anything."""
