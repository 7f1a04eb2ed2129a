"""What the import contracts cannot say about the layout."""

from pathlib import Path

import mailflock

PACKAGE = Path(mailflock.__file__).parent


def test_the_root_holds_only_the_public_api():
    assert {each.stem for each in PACKAGE.glob("*.py")} == {"__init__", "__main__", "detector", "errors"}
