"""Where mails, batches and records are kept: memory, SQLite or Redis, behind one kind of transaction."""
