"""The command line. Each command imports what only it needs when it runs, so that all start quickly."""

import os

# Before numpy loads. Its products here are so small that more threads only spin, and on a busy machine
# they make training many times slower.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
