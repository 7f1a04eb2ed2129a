"""kernel/words.c and kernel/links.c."""

import re
from typing import NamedTuple

from mailflock.reading.limits import MAX_WORDS
from mailflock.reading.links import registered_domain
from mailflock.reading.mail import ADDRESS
from mailflock.reading.text.words import UNSPACED, traits_of

LETTER = re.compile(r"[^\W\d_]")
_LINK = re.compile(r"(?:https?://)?(?:[^/?#@]*@)?([^/?#:]*)[^/?#]*(.*)", re.DOTALL)


def words_of(text):
    text = ADDRESS.sub(" ", text)
    text = text.translate({ord(each): traits_of(ord(each)).folded for each in set(text)})
    for script, size in UNSPACED:
        text = script.sub(lambda run, size=size: f" {' '.join(_overlapping(run[0], size))} ", text)
    return text.encode().split()[:MAX_WORDS]


def _overlapping(run, size):
    return [run[at : at + size] for at in range(max(1, len(run) - size + 1))]


class Link(NamedTuple):
    host: str
    path: str
    domain: str


def split_link(link):
    host, path = _LINK.match(link[:200].lower()).groups()
    return Link(host, path, registered_domain(host))
