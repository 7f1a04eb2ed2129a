"""`serve --demo`: a throwaway store, fed with made-up campaigns and personal mail."""
