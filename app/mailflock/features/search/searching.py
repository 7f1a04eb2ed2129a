"""The one search, for the API, the command line, the trace, and every list and export of the console."""

import heapq
import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from mailflock.engine.batch import LoadedBatch
from mailflock.engine.ids import split_id
from mailflock.engine.member import Member
from mailflock.errors import InputError
from mailflock.features.search import terms
from mailflock.features.search.candidates import Candidates, Scope
from mailflock.features.search.period import ALWAYS, Period
from mailflock.features.search.segments import Index
from mailflock.features.search.terms import Field, Query, Term
from mailflock.reading.digests import concealed
from mailflock.reading.links import unwrapped
from mailflock.store import sort_keys
from mailflock.store.queries import find_batch, find_mails
from mailflock.store.stream import Stream

MAX_CHARS = 1000
# Of one request. Mail that the index does not have yet is read whole.
_MOST_READ, _MOST_COUNTED, _STEP = 5000, 1000, 250
# The index cannot tell which words start with a piece, and a second try must not double a miss's time.
_MOST_READ_FOR_START = 1000
_END = b"\xff" * 16
# What comes along when an id or address is copied from a header or a log line.
_LABEL = re.compile(r"(?:x-mailflock-batch|message-id|subject|from|to|batch|mail)(?::\s*|=)", re.IGNORECASE)
_PREFIXES = re.compile(r"\A(?>(?:re|fwd?|aw|wg|tr) ?: ?)++", re.IGNORECASE)
_BRACKETED = re.compile(r"<(?!\w+://)([^<>\s]+@[^<>\s]+)>")
# A link, with its scheme or else with a path or a port.
_LINK = re.compile(
    r"<?(?:h(?:tt|xx)ps?://(?:[^/?#\s]*@)?|(?=[\w-]+(?:\.[\w-]+)+(?::\d+)?(?:[/?#]\S*)?>?$))([^/?#:>\s]+)",
    re.I,
)


class Search(NamedTuple):
    """A mail must match each part that is given."""

    text: str = ""
    link_domain: str = ""
    recipient: str = ""
    batch: LoadedBatch | None = None
    user: str = ""
    sender: str = ""
    period: Period = ALWAYS
    with_held: bool = False
    """It also finds held mail that has left the window, as far as its record goes."""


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
    text = " ".join(typed.split()).replace("[.]", ".").replace("[:]", ":")
    text = (text[label.end() :] if (label := _LABEL.match(text)) else "") or text
    if found := _BRACKETED.search(text) or (_LINK.match(text) and _LINK.match(unwrapped(text))):
        return found[1]
    return first if split_id(first := text.partition(";")[0]) else text.removeprefix("<").removesuffix(">")


def search(
    streams: Sequence[Stream], wanted: Search, limit: int, cursor: bytes | None, *, counts: bool = True
) -> Found:
    """Returns a page, which may be short. If whole words find nothing, the last word may be a start."""
    text, fields = wanted_in(wanted.text), Query(_needs_of(wanted))
    scope = Scope(wanted.batch, wanted.period, wanted.with_held)
    words = terms.asked_for(_PREFIXES.sub("", text) or text)
    # A queue id looks like a code, and would also find the subjects that have such a code masked.
    if words and any(find_mails(each, "", text.rstrip(":!*") or text) for each in streams):
        words = []
    if named := split_id(text):
        streams = [each for each in streams if each.name == named[0]]
        if loaded := next(filter(None, (find_batch(each, named[1]) for each in streams)), None):
            streams = streams if not scope.batch or scope.batch.batch.id == loaded.batch.id else []
            text, words, scope = "", [], scope._replace(batch=loaded)
    needs = (*fields.needs, *((each, terms.terms_of) for each in words))
    queries = [Query(needs) if words or not text else None]
    if len(words) > 1 and (last := text.split()[-1].casefold()) in words[-1]:
        queries.append(Query(needs[:-1], last))
    indexes = [(Index(each), _with_id(each, text)) for each in streams]
    for query in queries:
        sources = {index.stream.name: Candidates(index, query, by_id, scope) for index, by_id in indexes}
        most_read = _MOST_READ_FOR_START if query and query.start else _MOST_READ
        found = _found(
            sources, query, fields, limit, cursor or _END, _MOST_COUNTED if counts else 0, most_read
        )
        if found.total:
            break
    return found


def _needs_of(wanted: Search) -> tuple[tuple[Term, Field], ...]:
    """Returns the terms that a search asks of one part of a mail alone."""
    needs: list[tuple[Term, Field]] = []
    if host := wanted_in(wanted.link_domain):
        needs.append((terms.link_to(host), terms.of_links))
    for typed, field in ((wanted.recipient, terms.of_recipients), (wanted.sender, terms.of_sender)):
        if text := wanted_in(typed):
            needs += [(each, field) for each in terms.named_by(text)]
    if wanted.user:
        needs.append((frozenset([wanted.user, concealed(wanted.user)]), terms.of_account))
    return tuple(needs)


def _with_id(stream: Stream, text: str) -> list[Member]:
    """Returns the mails that have the text as an id. Postfix logs a colon after a queue id."""
    if named := split_id(text):
        return stream.mails([named[1]])
    return (
        [*find_mails(stream, text, ""), *find_mails(stream, "", text.rstrip(":!*") or text)] if text else []
    )


def _found(
    sources: dict[str, Candidates],
    query: Query | None,
    fields: Query,
    limit: int,
    before: bytes,
    counted: int,
    most_read: int,
) -> Found:
    """Reads candidates until it has enough. One that was found by its id needs only the `fields`."""
    matches, read, from_index = list[tuple[str, Member]](), 0, 0
    candidates, last = heapq.merge(*(each.before(before) for each in sources.values()), reverse=True), None
    while read < most_read and len(matches) <= max(limit, counted):
        step = list(islice(candidates, _STEP))
        for name, source in sources.items():
            for member in source.read([each for each, where in step if where == name]):
                asked = fields if sort_keys.position_of(member) in source.by_id else query
                if asked and asked.matches(member):
                    matches.append((name, member))
        read, last = read + len(step), step[-1][0] if len(step) == _STEP else None
        from_index += sum(sources[name].is_indexed(each) for each, name in step)
        if not last:
            break
    matches.sort(key=lambda each: sort_keys.position_of(each[1]), reverse=True)
    unread = (
        sum(len(each.hits or ()) for each in sources.values()) - from_index if last and before == _END else 0
    )
    share = min(1, len(matches) / max(1, from_index))
    cursor = sort_keys.position_of(matches[limit - 1][1]) if len(matches) > limit else last
    batches = Counter((name, each.batch_id) for name, each in matches)
    return Found(matches[:limit], cursor, len(matches) + round(max(0, unread) * share), not last, batches)
