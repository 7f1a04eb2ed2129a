"""One folder for each thing that a postmaster names, with its tables and its operations."""
