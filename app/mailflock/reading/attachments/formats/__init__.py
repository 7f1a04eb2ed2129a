"""Has a reader for each kind of file. They run only in the sandbox."""
