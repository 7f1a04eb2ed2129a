"""Text from outside, made fit for a log line."""

import json
import re

_PLAIN = re.compile(r"[\w.:@+-]+", re.ASCII)
_MAX_CHARS = 300


def inert(text: str) -> str:
    """It can start no line and no field, and send nothing to a terminal."""
    text = text[:_MAX_CHARS]
    return text if _PLAIN.fullmatch(text) else json.dumps(text)
