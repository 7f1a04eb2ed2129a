"""`python -m mailflock.synthetic FOLDER`: writes a stream that `mailflock train` can read."""

import typer

from mailflock.synthetic.traffic import write_stream

typer.run(write_stream)
