"""Which batch a mail belongs to, and what is done with it. Nothing here reads a store or a clock."""
