"""`python -m mailflock.made_up FOLDER`: writes a stream that `mailflock train` can read."""

import typer

from mailflock.made_up.traffic import write_stream

typer.run(write_stream)
