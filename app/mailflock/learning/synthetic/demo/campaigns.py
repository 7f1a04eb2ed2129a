"""The demo's campaigns, which are written in campaigns.toml."""

import math
import re
from importlib.resources import files
from random import Random

import msgspec

from mailflock.engine.member import Action
from mailflock.learning.synthetic.mailer import Draft
from mailflock.settings import DEFAULT_STREAM

_SLOT = re.compile(r"\{([^{}]+)\}")


class Campaign(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    rate: float
    parts: str
    senders: str
    clients: str
    subject: str
    text: str
    start: float = msgspec.field(name="from", default=-math.inf)
    until: float = math.inf
    stream: str = DEFAULT_STREAM
    recipients: int = 1
    verdict: Action | None = None
    note: str = ""
    flagged: float = 0
    trapped: float = 0
    reported: float = 0
    file: str = ""

    def draft(self, chance: Random) -> Draft:
        sender, subject, text = (filled(chance, each) for each in (self.senders, self.subject, self.text))
        files = [("application/octet-stream", self.file.encode())] if self.file else []
        return Draft(sender, subject, text.split("\n\n"), files)


class _File(msgspec.Struct):
    words: dict[str, list[str]]
    campaigns: list[Campaign]


_FILE = msgspec.toml.decode(files(__package__).joinpath("campaigns.toml").read_bytes(), type=_File)
CAMPAIGNS = _FILE.campaigns


def filled(chance: Random, pattern: str) -> str:
    def value(slot: re.Match[str]) -> str:
        if slot[1].startswith("#"):
            return "".join(chance.choices("0123456789", k=len(slot[1])))
        return chance.choice(_FILE.words.get(slot[1]) or slot[1].split("|"))

    return _SLOT.sub(value, pattern)
