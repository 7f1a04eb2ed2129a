"""The one search, for the API, the command line, and every list and export of the console."""

import heapq
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from typing import NamedTuple

from mailflock.engine.batch import LoadedBatch
from mailflock.engine.ids import split_id
from mailflock.engine.member import Member, bare
from mailflock.errors import InputError
from mailflock.features.search import terms
from mailflock.features.search.segments import Hits, Index
from mailflock.features.search.terms import Query
from mailflock.store import sort_keys
from mailflock.store.queries import find_batch, find_mails
from mailflock.store.stream import Stream
from mailflock.store.tables import entries_under

MAX_CHARS = 1000
# Of one request. Mail that the index does not have yet is read whole, and so is a small batch.
_MOST_READ, _MOST_COUNTED, _STEP = 5000, 1000, 250
# The index cannot tell which words start with a piece, and a second try must not double a miss's time.
_MOST_READ_FOR_START = 1000
_TERMS_LOOKED_UP = 4
_END = b"\xff" * 16
# What comes along when an id or address is copied from a header or a log line.
_LABEL = re.compile(r"(?:x-mailflock-batch|message-id|subject|from|to|batch|mail)(?::\s*|=)", re.IGNORECASE)
_PREFIXES = re.compile(r"\A(?>(?:re|fwd?|aw|wg|tr) ?: ?)++", re.IGNORECASE)
_BRACKETED = re.compile(r"<([^<>\s]+@[^<>\s]+)>")
_HOST = re.compile(r"h(?:tt|xx)ps?://([^/?#:\s]+)", re.IGNORECASE)


class Search(NamedTuple):
    """A mail must match each part that is given."""

    text: str = ""
    link_domain: str = ""
    recipient: str = ""
    batch: LoadedBatch | None = None
    user: str = ""


class Found(NamedTuple):
    mails: list[tuple[str, Member]]
    """Each with its stream's name, the latest first."""
    cursor: bytes | None
    total: int
    """How many match, from where this page starts."""
    is_exact: bool
    batches: Counter[tuple[str, bytes]]
    """The batches of the matches that were read, which may be more than this page."""


def wanted_in(typed: str) -> str:
    """Returns what was typed, without what comes along when an id, address or link is pasted."""
    if len(typed) > MAX_CHARS:
        raise InputError(f"a search can have at most {MAX_CHARS:,} characters, and this has {len(typed):,}")
    text = " ".join(typed.split()).replace("[.]", ".")
    text = text[label.end() :] if (label := _LABEL.match(text)) else text
    if found := _BRACKETED.search(text) or _HOST.match(text):
        return found[1]
    return first if split_id(first := text.partition(";")[0]) else text.removeprefix("<").removesuffix(">")


def search(
    streams: Sequence[Stream], wanted: Search, limit: int, cursor: bytes | None, *, counts: bool = True
) -> Found:
    """Returns a page, which may be short. If whole words find nothing, the last word may be a start."""
    text, batch = wanted_in(wanted.text), wanted.batch
    fields = [terms.link_to(wanted_in(wanted.link_domain))] if wanted.link_domain.strip() else []
    fields += [terms.recipient(bare(wanted.recipient))] if bare(wanted.recipient) else []
    fields += [terms.sent_by(wanted.user)] if wanted.user else []
    words = terms.asked_for(_PREFIXES.sub("", text) or text)
    # A queue id looks like a code, and would also find the subjects that have such a code masked.
    if words and any(find_mails(each, "", text.rstrip(":!*") or text) for each in streams):
        words = []
    if named := split_id(text):
        streams = [each for each in streams if each.name == named[0]]
        if loaded := next(filter(None, (find_batch(each, named[1]) for each in streams)), None):
            streams = streams if not batch or batch.batch.id == loaded.batch.id else []
            text, words, batch = "", [], loaded
    queries = [Query((*fields, *words))]
    if len(words) > 1 and (last := text.split()[-1].casefold()) in words[-1]:
        queries.append(Query((*fields, *words[:-1]), last))
    indexes = {each.name: Index(each) for each in streams}
    for query in queries:
        sources = [
            _Source(name, index, query, text, Query(tuple(fields)), batch, has_words=bool(words))
            for name, index in indexes.items()
        ]
        most_read = _MOST_READ_FOR_START if query.start else _MOST_READ
        found = _found(sources, limit, cursor or _END, _MOST_COUNTED if counts else 0, most_read)
        if found.total:
            break
    return found


class _Source:
    """The mails of one stream that may match."""

    def __init__(
        self,
        name: str,
        index: Index,
        query: Query,
        text: str,
        fields: Query,
        batch: LoadedBatch | None,
        *,
        has_words: bool,
    ) -> None:
        self.name, self.stream = name, index.stream
        self._query, self._fields, self._batch = query, fields, batch
        self._by_id = {sort_keys.position_of(each) for each in self._with_id(text)}
        self._is_only_by_id = bool(text) and not has_words
        is_small = batch and batch.batch.in_window <= _MOST_READ
        self._segments = index.segments if query.terms and not is_small else []
        rarest = sorted(query.terms, key=lambda each: -len(min(each, key=len)))[:_TERMS_LOOKED_UP]
        self.hits = Hits(index, rarest) if self._segments else None

    def before(self, position: bytes) -> Iterator[tuple[bytes, str]]:
        parts = [iter(sorted((each for each in self._by_id if each < position), reverse=True))]
        if self._batch and self._batch.batch.size < sort_keys.MIN_LISTED_SIZE:
            parts.append(filter(position.__gt__, map(sort_keys.position_of, self._batch.exemplars)))
        elif not self._is_only_by_id:
            listed = sort_keys.members_of(self._batch.batch.id) if self._batch else sort_keys.ARRIVALS
            parts.append(self._listed(listed, position, self._segments[-1].last if self._segments else b""))
            if self.hits is not None:
                parts += [self.hits.before(position), self._listed(sort_keys.LATECOMERS, position, b"")]
        return ((each, self.name) for each, _ in groupby(heapq.merge(*parts, reverse=True)))

    def matches(self, member: Member) -> bool:
        if self._batch and member.batch_id != self._batch.batch.id:
            return False
        if sort_keys.position_of(member) in self._by_id:
            return self._fields.matches(member)
        return not self._is_only_by_id and (not self._query.terms or self._query.matches(member))

    def is_indexed(self, position: bytes) -> bool:
        return bool(self._segments) and position <= self._segments[-1].last

    def _with_id(self, text: str) -> list[Member]:
        """Returns the mails that have the text as an id. Postfix logs a colon after a queue id."""
        if named := split_id(text):
            return self.stream.mails([named[1]])
        return (
            [*find_mails(self.stream, text, ""), *find_mails(self.stream, "", text.rstrip(":!*") or text)]
            if text
            else []
        )

    def _listed(self, prefix: bytes, below: bytes | None, above: bytes) -> Iterator[bytes]:
        while below:
            page = entries_under(self.stream.window, prefix, _STEP, below, descending=True)
            positions = [each.removeprefix(prefix) for each in page.items]
            yield from filter(above.__lt__, positions)
            below = page.cursor if positions and positions[-1] > above else None


def _found(sources: list[_Source], limit: int, before: bytes, counted: int, most_read: int) -> Found:
    by_name, matches, read, from_index = (
        {each.name: each for each in sources},
        list[tuple[str, Member]](),
        0,
        0,
    )
    candidates, last = heapq.merge(*(each.before(before) for each in sources), reverse=True), None
    while read < most_read and len(matches) <= max(limit, counted):
        step = list(islice(candidates, _STEP))
        for name, source in by_name.items():
            members = source.stream.mails(sort_keys.ids_of([each for each, where in step if where == name]))
            matches += [(name, each) for each in members if source.matches(each)]
        read, last = read + len(step), step[-1][0] if len(step) == _STEP else None
        from_index += sum(by_name[name].is_indexed(each) for each, name in step)
        if not last:
            break
    matches.sort(key=lambda each: sort_keys.position_of(each[1]), reverse=True)
    unread = sum(len(each.hits or ()) for each in sources) - from_index if last and before == _END else 0
    share = min(1, len(matches) / max(1, from_index))
    cursor = sort_keys.position_of(matches[limit - 1][1]) if len(matches) > limit else last
    batches = Counter((name, each.batch_id) for name, each in matches)
    return Found(matches[:limit], cursor, len(matches) + round(max(0, unread) * share), not last, batches)
