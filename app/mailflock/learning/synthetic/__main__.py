"""`python -m mailflock.learning.synthetic FOLDER`: writes a stream that `mailflock train` can read."""

import typer

from mailflock.learning.synthetic.traffic import write_stream

typer.run(write_stream)
