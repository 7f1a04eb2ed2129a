"""The web console, and the one-file report of a scan, which is made from the same templates."""
