"""The terms that a mail is found by, and those that a search asks for."""

import re
import unicodedata
from typing import NamedTuple

from mailflock.engine.member import Member, mailbox_of
from mailflock.reading.digests import concealed
from mailflock.reading.links import registered_domain
from mailflock.reading.masking import masked_with_hints
from mailflock.reading.text.words import UNSPACED

_LINK, _RECIPIENT, _ACCOUNT = "link ", "to ", "by "
_WORD = re.compile(r"[^\W_]+")
_RUN = re.compile("|".join(script.pattern for script, _ in UNSPACED))
_NAME = re.compile(r"(?<![\w.+=-])\w[\w.+=-]*+(?:@[\w.-]++)?")

Term = frozenset[str]
"""Any one of these will do."""


class Query(NamedTuple):
    terms: tuple[Term, ...]
    """A mail needs all of these."""
    start: str = ""
    """It also needs a word that starts with this."""

    def matches(self, member: Member) -> bool:
        own = terms_of(member)
        return not any(map(own.isdisjoint, self.terms)) and (
            not self.start or any(each.startswith(self.start) for each in own)
        )


def asked_for(text: str) -> list[Term]:
    """Returns the terms of a search. An address or domain counts whole, and all else by its words."""
    found, (shown, hints) = _terms_in(text), masked_with_hints(text)
    if shown != text:
        # A subject has the text as it is masked, but an address or a name has it as it was typed.
        kept = [*_terms_in(shown), *(frozenset([each]) for each in hints)]
        typed = frozenset[str]().union(*(each for each in found if each not in kept))
        found = [each if each in found else each | typed for each in kept]
    # A login, a client's address or an id may look like anything, or be stored as a digest.
    exact = {text, text.lower(), concealed(text.lower())} if " " not in text else set()
    return [each | exact for each in dict.fromkeys(found)]


def _terms_in(text: str) -> list[Term]:
    found: list[Term] = []
    for piece in _folded(text).split():
        names = filter(_is_name, (each.strip(".") for each in _NAME.findall(piece)))
        whole = [
            recipient(each) | {each} if "@" in each else link_to(each) | {registered_domain(each)}
            for each in names
        ]
        found += whole or [frozenset([each]) for each in _words(piece, whole_runs_only=True)]
    return found


def link_to(host: str) -> Term:
    return frozenset([_LINK + registered_domain(host.lower().strip("."))])


def recipient(address: str) -> Term:
    return frozenset(_RECIPIENT + each for each in (address.lower(), concealed(address.lower())))


def sent_by(user: str) -> Term:
    return frozenset(_ACCOUNT + each for each in (user, concealed(user)))


def terms_of(member: Member) -> set[str]:
    said = _folded(f"{member.subject} {member.sender_name}")
    terms = {*_words(said), *member.subject_hints}
    names = {member.sender, member.mail_from, member.user, member.client_address}
    if "." in said:
        names.update(filter(_is_name, (each.strip(".") for each in _NAME.findall(said))))
    terms |= {*names, member.user and _ACCOUNT + member.user}
    for each in member.recipients:
        terms.update((_RECIPIENT + each, _RECIPIENT + mailbox_of(each)))
    for each in (*names, *member.recipients):
        name, at, domain = each.rpartition("@")
        if domain and domain[0] != "#":
            terms.update(_site(domain) if "." in domain else _WORD.findall(domain))
        if at:
            terms.update(_WORD.findall(name))
            terms.add(registered_domain(name) if "." in name else name)
    for each in member.link_domains:
        terms.update((_LINK + each, _site(each)[1]))
    terms.update(map(bytes.hex, member.files))
    terms.discard("")
    return terms


def _site(host: str) -> tuple[str, str]:
    """Returns a host's registered domain, and the word that people know it by."""
    domain = registered_domain(host)
    return domain, "" if domain[-1:].isdigit() else domain.partition(".")[0]


def _is_name(text: str) -> bool:
    return "@" in text or ("." in text and text.isascii())


def _folded(text: str) -> str:
    return (text if text.isascii() else unicodedata.normalize("NFKC", text)).casefold()


def _words(text: str, *, whole_runs_only: bool = False) -> list[str]:
    """Returns the words of a text. Scripts without spaces go by their single characters and their pairs."""
    if text.isascii() or not (runs := _RUN.findall(text)):
        return _WORD.findall(text)
    pairs = [run[at : at + 2] for run in runs for at in range(max(1, len(run) - 1))]
    return [*_WORD.findall(_RUN.sub(" ", text)), *pairs, *(() if whole_runs_only else "".join(runs))]
