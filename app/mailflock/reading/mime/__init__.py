"""Takes a mail apart into its MIME parts, at a bounded cost."""
