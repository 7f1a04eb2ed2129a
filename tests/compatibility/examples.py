"""The code blocks of the docs, and the commands in them."""

import re
import shlex
import textwrap
from pathlib import Path
from typing import NamedTuple

import typer

from mailflock.cli.main import app

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "SECURITY.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "models/README.md"]

_BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
# `mailflock` where a command can start, and its words up to the next piece of the shell's own syntax.
_CALL = re.compile(r'(?:^|[|&;] *|=\S+ +|bin/|:/here" )mailflock +((?:"[^"]*"|[^|&;>"])*)')


class Block(NamedTuple):
    language: str
    text: str


class Command(NamedTuple):
    line: str
    shown: str
    """The answer that the page shows for it, if any."""


def blocks_in(page):
    return [Block(language, textwrap.dedent(text)) for language, text in _BLOCK.findall(page.read_text())]


def commands_in(block):
    """Returns each command on one line, without its comment."""
    text = re.sub(r"\\\n *|(?<=\|)\n", "", block.text)
    if block.language == "console":
        return [Command(*each.split("\n", 1)) for each in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]]
    return [Command(re.sub(r"\s+# .*", "", line), "") for line in text.splitlines() if line]


def calls_in(line):
    """Returns the arguments of each call of `mailflock` in a line of shell."""
    return [shlex.split(words) for words in _CALL.findall(line)]


def named_command(words):
    """Returns the command that the first words name, and the other words."""
    command = typer.main.get_command(app)
    while hasattr(command, "commands") and words and not words[0].startswith("-"):
        assert words[0] in command.commands, f"there is no command {words[0]!r}"
        command, words = command.commands[words[0]], words[1:]
    return command, words


def own_words(output):
    """Returns the lines that the program words itself: without those that quote mail, and without figures."""
    lines = [line for line in output.splitlines() if line and not re.search(r"^ +\d+  |{\d+}|…", line)]
    is_table = lines and "  " in lines[0].strip()
    return [re.sub(r"\d[\d,]*", "0", " ".join(line.split())) for line in (lines[:1] if is_table else lines)]


def has_shape(answer, shown):
    """Says whether a JSON answer has exactly the fields that the page shows, with the same types or null."""
    return answer.keys() == shown.keys() and all(
        None in (answer[name], value) or type(answer[name]) is type(value) for name, value in shown.items()
    )
