"""What attached files say. They are opened only in the sandbox, where a parser can harm nothing else."""
