"""The command line. Each command imports what only it needs when it runs, so that all start quickly."""
