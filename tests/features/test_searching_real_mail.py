"""Whatever the standard library's parsers find in real mail also finds that mail in a search."""

import email
import email.policy
import re
from collections import defaultdict
from contextlib import suppress
from email.utils import getaddresses
from html.parser import HTMLParser
from urllib.parse import urlsplit

import pytest

from benchmarks.corpus import Corpus
from mailflock.detector import Detector
from mailflock.engine.ids import stored_id
from mailflock.features.search.searching import Search, search
from mailflock.features.search.segments import index_some
from mailflock.reading.envelope import Envelope
from mailflock.settings.loading import Settings

WRITTEN = re.compile(r"""(?:https?://|(?<![\w./@=-])www\.)[^\s<>"'()\[\]]+""", re.IGNORECASE)
HOST = re.compile(r"[\w-]+(\.[\w-]+)+")
BLOCKS = {
    "br",
    "p",
    "div",
    "td",
    "th",
    "tr",
    "li",
    "pre",
    "table",
    "h1",
    "h2",
    "h3",
    "h4",
    "hr",
    "blockquote",
}


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.targets, self.text = [], ""
        self.feed(markup)

    def handle_starttag(self, tag, attrs):
        self.targets += [value.strip() for name, value in attrs if name in ("href", "action") and value]
        self.handle_endtag(tag)

    def handle_endtag(self, tag):
        self.text += "\n" * (tag in BLOCKS)

    def handle_data(self, data):
        self.text += data * (self.cdata_elem is None)


def hosts_in(message):
    links = []
    for part in message.walk():
        if part.get_content_type() in ("text/plain", "text/html"):
            content = part.get_payload(decode=True)
            try:
                text = content.decode(part.get_content_charset("utf-8"), "replace")
            except LookupError:
                text = content.decode("latin-1")
            if part.get_content_subtype() == "html":
                page = Page(text)
                links += filter(WRITTEN.match, page.targets)
                text = page.text
            links += WRITTEN.findall(text)
    hosts = set()
    for link in links:
        with suppress(ValueError):
            hosts.add(urlsplit(link if "://" in link[:8] else f"//{link}").hostname or "")
    return set(filter(HOST.fullmatch, (each.rstrip(".,;!*") for each in hosts)))


def addresses_in(message):
    headers = [str(each) for name in ("to", "cc") for each in message.get_all(name, [])]
    return {each for _, each in getaddresses(headers) if re.fullmatch(r"[^@\s]+@[\w-]+(\.[\w-]+)+", each)}


@pytest.mark.parametrize("name", ["dev-trec", "dev-site-2022"])
def test_every_link_addressee_and_subject_finds_its_mail(corpus, name):
    raws = Corpus(corpus).mails(name)
    with Detector(Settings(store="memory")) as detector:
        stream, wanted = detector.stream("default"), defaultdict(set)
        for number, raw in enumerate(raws):
            envelope = Envelope(recipients=("someone.else@example.net",) * (number % 2))
            mail_id, message = (
                stored_id(detector.submit(raw, envelope).mail_id),
                email.message_from_bytes(raw),
            )
            subject = str(message["subject"])
            for each in (
                *(Search(link_domain=host) for host in hosts_in(message)),
                *map(Search, addresses_in(message)),
                *[Search(subject)] * ("@" in subject and subject.isascii() and "=?" not in subject),
            ):
                wanted[each].add(mail_id)
        while index_some(stream, stream.now + 60):
            pass
        missed = {each: lost for each, ids in wanted.items() if (lost := ids - found(stream, each))}
    assert (missed, len(wanted) > 1000) == ({}, True)


def found(stream, wanted):
    ids, cursor = set(), None
    while True:
        page = search([stream], wanted, 5000, cursor)
        ids |= {each.id for _, each in page.mails}
        if not (cursor := page.cursor):
            return ids
