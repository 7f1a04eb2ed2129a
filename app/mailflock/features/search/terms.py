"""The terms that a mail is found by, and those that a search asks for."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from typing import NamedTuple

from mailflock.engine.member import ADDRESSEE_KEY_BYTES, Member, addressee_keys, mailbox_of
from mailflock.reading.digests import concealed
from mailflock.reading.links import in_ascii, link_domain
from mailflock.reading.mail import ADDRESS
from mailflock.reading.masking import masked_with_hints
from mailflock.reading.text.words import UNSPACED

_WORD = re.compile(r"[^\W_]+")
_RUN = re.compile("|".join(script.pattern for script, _ in UNSPACED))
_DOTTED = re.compile(r"(?<![\w.-])\w[\w-]*+(?>\.[\w-]++)++")

Term = frozenset[str]
"""Any one of these will do."""
Field = Callable[[Member], set[str]]
"""Gives the terms of one part of a mail."""


class Query(NamedTuple):
    needs: tuple[tuple[Term, Field], ...]
    """A mail needs each of these terms, in that part of it."""
    start: str = ""
    """It also needs a word that starts with this."""

    def matches(self, member: Member) -> bool:
        own = {field: field(member) for field in {field for _, field in self.needs}}
        return not any(term.isdisjoint(own[field]) for term, field in self.needs) and (
            not self.start or any(each.startswith(self.start) for each in own[terms_of])
        )


def asked_for(text: str) -> list[Term]:
    """Returns the terms of a search. An address or domain counts whole, and all else by its words."""
    found, (shown, hints) = _terms_in(text), masked_with_hints(text)
    if shown != text:
        # A subject has the text as it is masked, but an address or a name has it as it was typed.
        kept = [*_terms_in(shown), *(frozenset([each]) for each in hints)]
        typed = frozenset[str]().union(*(each for each in found if each not in kept))
        found = [each if each in found else each | typed for each in kept]
    return _or_exactly(text, found)


def named_by(text: str) -> list[Term]:
    """Returns the terms of a search for a sender or a recipient, in which nothing is masked."""
    return _or_exactly(text, _terms_in(text) or [frozenset()])


def _or_exactly(text: str, terms: list[Term]) -> list[Term]:
    """Lets the whole text do for each term, as a login or an address may look like anything."""
    exact = {text, *_forms_of(text.lower())} if " " not in text or '"@' in text else set()
    return [each | exact for each in dict.fromkeys(terms)]


def _terms_in(text: str) -> list[Term]:
    found: list[Term] = []
    for piece in _folded(text).split():
        whole = [_forms_of(each) if "@" in each else link_to(each) for each in _names_in(piece)]
        found += whole or [frozenset([each]) for each in _words(piece, whole_runs_only=True)]
    return found


def link_to(host: str) -> Term:
    return frozenset([domain := link_domain(host), concealed(domain)])


def _forms_of(address: str) -> Term:
    """Returns the address as it is, and as it is kept where its text is not."""
    hashed = addressee_keys([address, concealed(address)]) if "@" in address else b""
    return frozenset([address, concealed(address), *_in_hex(hashed)])


def terms_of(member: Member) -> set[str]:
    terms = _of_text(member.subject) | of_sender(member) | of_recipients(member) | of_links(member)
    terms.update(member.subject_hints, map(bytes.hex, member.files), _of_names(member.client_address))
    return terms


def of_sender(member: Member) -> set[str]:
    return _of_text(member.sender_name) | _of_names(member.sender, member.mail_from, member.user)


def of_recipients(member: Member) -> set[str]:
    mailboxes = map(mailbox_of, member.recipients)
    return {*_of_names(*member.recipients), *mailboxes, *_in_hex(member.other_addressees)}


def of_account(member: Member) -> set[str]:
    return {member.user}


def of_links(member: Member) -> set[str]:
    marked = (each.removeprefix("link:") for each in member.marks.values if each.startswith("link:#"))
    domains = {*member.link_domains, *member.other_link_domains, *marked}
    return domains.union(filter(None, map(_brand, domains)))


def _of_text(text: str) -> set[str]:
    said = _folded(text)
    return (
        _of_names(*_names_in(said)).union(_words(said)) if "." in said or "@" in said else set(_words(said))
    )


def _of_names(*names: str) -> set[str]:
    """Returns addresses, logins or hosts, with their words and their registered domains."""
    terms = set(names)
    for each in filter(None, names):
        name, at, host = each.rpartition("@")
        if host[:1] != "#":
            terms.update(
                (domain := link_domain(host), *_WORD.findall(_brand(domain)))
                if "." in host
                else _WORD.findall(host)
            )
        if at:
            terms.update(_names_in(_folded(each)), _WORD.findall(name))
            terms.add(link_domain(name) if "." in name else name)
    return terms - {""}


def _names_in(text: str) -> Iterator[str]:
    """Yields the addresses and the hosts in a text, without the quotes and stops around them."""
    for piece in text.split():
        parts = (each.strip("'.").rpartition("@") for each in ADDRESS.findall(piece))
        addresses = [f"{name}@{host if host.isascii() else in_ascii(host)}" for name, _, host in parts]
        yield from addresses or (each for each in _DOTTED.findall(piece) if not _RUN.search(each))


def _brand(domain: str) -> str:
    """Returns the word that people know a registered domain by."""
    return "" if domain[-1:].isdigit() else domain.partition(".")[0]


def _in_hex(keys: bytes) -> list[str]:
    return keys.hex(" ", ADDRESSEE_KEY_BYTES).split()


def _folded(text: str) -> str:
    return (text if text.isascii() else unicodedata.normalize("NFKC", text)).casefold()


def _words(text: str, *, whole_runs_only: bool = False) -> list[str]:
    """Returns the words of a text. Scripts without spaces go by their single characters and their pairs."""
    if text.isascii() or not (runs := _RUN.findall(text)):
        return _WORD.findall(text)
    pairs = [run[at : at + 2] for run in runs for at in range(max(1, len(run) - 1))]
    return [*_WORD.findall(_RUN.sub(" ", text)), *pairs, *(() if whole_runs_only else "".join(runs))]
