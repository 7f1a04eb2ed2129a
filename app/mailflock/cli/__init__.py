"""The command line. A command imports the core only when it runs, so that the others start without NumPy."""

import gc
import os

# This must be set before NumPy loads. Its products here are so small that more threads only spin, and on a
# busy machine they make training many times slower.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Loading modules and reading mail make many objects and few cycles. At the usual 700, looking for those
# takes a fifth of the time to start.
gc.set_threshold(50_000)
