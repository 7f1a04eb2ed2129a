"""What the import contracts cannot say about the layout."""

from pathlib import Path

import mailflock

PACKAGE = Path(mailflock.__file__).parent


def test_the_root_holds_only_the_public_api():
    assert {each.stem for each in PACKAGE.glob("*.py")} == {"__init__", "__main__", "detector", "errors"}


def test_no_folder_has_more_than_fourteen_modules():
    sizes = {each.parent: len(list(each.parent.glob("[!_]*.py"))) for each in PACKAGE.rglob("__init__.py")}
    assert [folder for folder, size in sizes.items() if size > 14] == []
