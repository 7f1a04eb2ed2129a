"""Memory, SQLite and Redis behind one interface. They keep what they are given, and know nothing of mail."""
