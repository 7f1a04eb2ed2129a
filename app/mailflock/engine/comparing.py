"""The comparisons that `reach` is made of: of two mails' marks, of their words, and of their fingerprints."""

from collections.abc import Collection, Sequence
from functools import lru_cache, reduce
from operator import and_, attrgetter, gt
from statistics import fmean
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from mailflock.engine.features import FEATURES, Bytes, Floats, Stack, pair_features
from mailflock.engine.member import Member, Standing, concealed_mark
from mailflock.reading.fingerprint import Fingerprint, Marks
from mailflock.reading.layout import SIZES, SPANS, STEPS_PER_DOUBLING

# A name or a date may differ in any two copies. One mail alone does not show what else varies.
_FREE_WORDS, _FREE_WORDS_OF_ONE, _MORE_VARIED = (4, 5, 7), 6, 1.1
_WORDS_OF_A_COPY = 7
# A bounce is of the same mail if it shares this much of the returned subject and sender's name.
_RETURNED_SHARE = 0.4
# One may stand in for the other.
_SAME_KINDS = {"reply": "address"}
# Unlike a link's host, hardly any two senders share one of these.
_CONTACTS = ("phone:", "reply:", "account:")
TELLING = ("link:", *_CONTACTS)
"""These marks show where a reader is led. Others, such as files, are new in most honest mail."""

_LINKS = SPANS["sizes"].start + SIZES.index("links")
_FEW_LINKS = 2 * STEPS_PER_DOUBLING  # Three. With more, their number varies.
_TEXTS = (SPANS["phrases"], SPANS["letters"])
_STARTS, _ALIKE_START = (SPANS["subject"], SPANS["opening"]), 0.6
# The share of their text that a mail must have, where the judged mails share all of it, and where none.
_MOST_TEXT, _LEAST_TEXT = 0.75, 0.1
# The share of a mail that may be new, where the judged mails have nothing that the others lack.
_FOREIGN = 0.2
# Each is enough without any text.
_OTHER_CONTENT: tuple[dict[str, float], ...] = (
    {"verbatim.jaccard": 1},
    {"subject.jaccard": 0.5, "subject.shared": 0.68},  # A dozen letters or more: not just "Invoice".
    {"attachments.jaccard": 0.9},
    {"enclosed.jaccard": 0.6},
    {"detail.correlation": 0.3, "picture_height.smaller": 0.66},  # 100 pixels or more: not a logo.
)
_LINKS_ALIKE: tuple[dict[str, float], ...] = (
    # As many links too, since among the few slots a signature's domains may hide that of the spam.
    {"link_domains.jaccard": 0.9, "links.ratio": 0.9},
    # Two words or more: not just "login".
    {"link_paths.jaccard": 0.7, "link_paths.shared": 0.38, "links.ratio": 0.9},
)
_LEAST = np.array(
    [[each.get(name, -1) for name in FEATURES] for each in (*_OTHER_CONTENT, *_LINKS_ALIKE)], np.float32
)


def keys_of(mail: Member, chosen: int = -1) -> frozenset[str]:
    """Returns a mail's marks as digests, or those of them that have a bit in `chosen`."""
    return _keys_of(mail.marks.values, chosen)


@lru_cache(maxsize=4096)
def _keys_of(values: tuple[str, ...], chosen: int) -> frozenset[str]:
    return frozenset([concealed_mark(each) for at, each in enumerate(values) if chosen >> at & 1])


def news_in(mail: Member) -> set[str]:
    """Returns a mail's link hosts and contacts, but for its own domain's and those usual for its sender."""
    new = keys_of(mail) - keys_of(mail, mail.standing.usual | mail.marks.own)
    return {each for each in new if each.startswith(TELLING)}


def shared_contacts(mail: Member, other: Member) -> list[str]:
    return [each for each in keys_of(mail) & keys_of(other) if each.startswith(_CONTACTS)]


def lacking(
    mail: Member, judged: Member, innocent: Sequence[Member] = (), ignored: Collection[str] = ()
) -> tuple[str, ...]:
    """Returns the marks of a judged mail that this one lacks, with no other of their kind in their place.

    So a new phone number in each copy gains a spammer nothing. But no mark can stand in that its sender has
    always had, that an innocent mail has, or that is of the very domain which the judged mail imitated.
    """
    own, theirs, marks = keys_of(mail), keys_of(judged), mail.marks
    is_claimed = marks.domain == judged.marks.domain
    # A firm's own addresses vary, as with one for each ticket.
    varying = {each for each in keys_of(judged, judged.marks.own * is_claimed) if _kind_of(each) == "address"}
    taken_off = [each for each in theirs if each in ignored or each.partition(":")[0] in ignored]
    if not (missing := theirs.difference(own, taken_off, varying)):
        return ()
    if is_claimed and mail.standing.proof > judged.standing.proof > 0:
        others = frozenset[str]()
    else:
        # A text that spells this mail's domain, and not the judged mail's, was copied from this firm.
        is_original = mail.fingerprint.names_its_domain and not judged.fingerprint.names_its_domain
        is_named = is_claimed or is_original or f"link:{marks.domain}" in theirs
        others = own.difference(theirs, keys_of(mail, mail.standing.usual | marks.own * is_named))
    # A link's page differs for each reader in most mail, so none is asked for.
    kinds = set(map(_kind_of, others.difference(*map(keys_of, innocent)))) - {"returned"} | {"page"}
    if mail.standing.links_vary and mail.standing.sender == judged.standing.sender:
        kinds.discard("link")
    returned = {each for each in theirs if _kind_of(each) == "returned"}
    if not mail.is_bounce or len(returned & own) >= _RETURNED_SHARE * len(returned):
        kinds.add("returned")
    return tuple(
        each
        for each in judged.marks.values
        if concealed_mark(each) in missing and _kind_of(each) not in kinds
    )


def _kind_of(mark: str) -> str:
    kind = mark.partition(":")[0]
    return _SAME_KINDS.get(kind, kind)


def has_their_words(mail: Member, judged: Sequence[Member], *, must_be_copy: bool = False) -> bool:
    """Says whether a mail misses hardly more of the judged mails' words than each does of the others'."""
    for table_in in map(attrgetter, ("marks.words", "marks.file_words")):
        if (table := table_in(mail)) and all(tables := tuple(map(table_in, judged))):
            missed = _missed(table, tables)
            if any(map(gt, missed, _allowed(tables))) or (
                must_be_copy and missed.of_nearest > _WORDS_OF_A_COPY
            ):
                return False
    return True


class _Missed(NamedTuple):
    """How many words of some mails another lacks."""

    of_all: float
    """These are the words that stayed the same."""
    on_average: float
    """This shows more where all were worded anew."""
    of_nearest: float
    """This shows more where they were of several kinds."""


def _missed(table: bytes, others: Sequence[bytes]) -> _Missed:
    each = [missing_words(other, table) for other in others]
    return _Missed(missing_words(common_words(others), table), fmean(each), min(each))


@lru_cache(maxsize=256)
def _allowed(tables: tuple[bytes, ...]) -> _Missed:
    if len(tables) == 1:
        return _Missed(*[_FREE_WORDS_OF_ONE] * 3)
    own = [_missed(each, tables[:at] + tables[at + 1 :]) for at, each in enumerate(tables)]
    of_all, on_average, of_nearest = map(sorted, zip(*own, strict=True))
    most = of_all[-1], on_average[-1], of_nearest[len(own) * 3 // 4]
    return _Missed(*(each * _MORE_VARIED + free for each, free in zip(most, _FREE_WORDS, strict=True)))


def common_words(tables: Sequence[bytes]) -> bytes:
    """Returns the table of the words that all of these tables have."""
    size = max(map(len, tables))
    return reduce(and_, [int.from_bytes(each * (size // len(each))) for each in tables]).to_bytes(size)


def missing_words(wanted: bytes, table: bytes) -> float:
    """Estimates how many words of the first table the second lacks. Some are hidden by other words' bits."""
    size, bits = len(wanted), 0
    table *= max(1, size // len(table))
    for start in range(0, len(table), size):
        bits |= int.from_bytes(table[start : start + size])
    return (int.from_bytes(wanted) & ~bits).bit_count() / max(1 - bits.bit_count() / (8 * size), 0.25)


def is_like(mail: Member, other: Member) -> bool:
    """Says whether a mail has another's words, and no link host or contact that is new beside it."""
    if not mail.marks.words or not other.marks.words:
        return False
    is_from_them = mail.marks.domain == other.marks.domain and mail.standing.proof >= other.standing.proof
    return is_from_them and news_in(mail) <= keys_of(other) and has_their_words(mail, [other])


def is_one_of(mail: Member, kind: Sequence[Member], other: Sequence[Member]) -> bool:
    """Says whether a mail has the marks and words of one kind of mail, which was set apart from another."""
    if not all(each.marks.words for each in (mail, *kind, *other)):
        mail, kind, other = _sketched(mail), list(map(_sketched, kind)), list(map(_sketched, other))
    return any(not lacking(mail, each, other) for each in kind) and has_their_words(mail, kind)


def _sketched(mail: Member) -> Member:
    """Returns a mail with stand-ins for marks, from its fingerprint. They compare only with their like."""
    views, table = mail.fingerprint.views, np.zeros(4096, np.bool_)
    slots = np.frombuffer(views[SPANS["phrases"]] + views[SPANS["subject"]], np.uint8)
    table[(np.arange(len(slots)) * 47 + slots) % len(table)] = True
    values = f"link:{views[SPANS['link_domains']].hex()}", f"address:{views[SPANS['sender_domain']].hex()}"
    return replace(mail, marks=Marks(values, np.packbits(table).tobytes()), standing=Standing())


def most_varied(mails: Sequence[Member], most: int) -> list[int]:
    """Returns the places of mails that together show the most of all their marks and words."""
    unseen = [{*keys_of(each), *enumerate(each.fingerprint.views[_TEXTS[0]])} for each in mails]
    chosen: list[int] = []
    while len(chosen) < most and any(unseen):
        chosen.append(unseen.index(shown := max(unseen, key=len)))
        unseen = [each - shown for each in unseen]
    return sorted(chosen)


def shared_text(mails: Sequence[Fingerprint]) -> float:
    """Returns the share of its phrases that a typical one of these mails has in common with the others."""
    return _shares(Stack.of([mails[0], *mails]).views[:, _TEXTS[0]])[2]


def leads_somewhere(mail: Member) -> bool:
    return any(each.startswith((*TELLING, "picture:")) for each in mail.marks.values)


def resembles(mail: Fingerprint, others: Sequence[Fingerprint], idf: Floats) -> bool:
    """Says whether a mail has the others' text or other content. Their layout or headers are not enough."""
    return has_their_text(mail, others) or has_other_content(mail, others, idf)


def has_their_text(mail: Fingerprint, others: Sequence[Fingerprint]) -> bool:
    """Says whether a mail has as much of the others' text as each of them has.

    Copies of a fixed text share nearly all of it, so a mail with only their greeting and closing line is not
    one of them. Copies that are reworded share far less, and no more can be asked of the next one.
    """
    views = Stack.of([mail, *others]).views
    # Two notes over one long disclaimer share nearly all their text, but neither subject nor first words.
    if len(others) == 1 and all(_shares(views[:, span])[0] < _ALIKE_START for span in _STARTS):
        return False
    # Spam may be one link above a pasted signature, whose owner then has all of it but that link.
    for span in _TEXTS if views[0, _LINKS] >= min(views[1:, _LINKS].min(), _FEW_LINKS) else ():
        known, foreign, usual, usual_foreign = _shares(views[:, span])
        if foreign <= _FOREIGN + 2 * usual_foreign and known >= max(_MOST_TEXT * usual**2, _LEAST_TEXT):
            return True
    return False


def says_some(mail: Fingerprint, others: Sequence[Fingerprint], idf: Floats) -> bool:
    """Says whether a mail has even a little of what the others say, which may be mostly a banner."""
    foreign = _shares(Stack.of([mail, *others]).views[:, _TEXTS[0]])[1]
    return 1 - foreign > 2 * _LEAST_TEXT or has_other_content(mail, others, idf)


def has_other_content(
    mail: Fingerprint, others: Sequence[Fingerprint], idf: Floats, *, by_links: bool = True
) -> bool:
    """Says whether a mail has the subject, the picture, the files or the links of one of the others."""
    pairs, least = pair_features(mail, others, idf), _LEAST if by_links else _LEAST[: len(_OTHER_CONTENT)]
    # An equal file may be a logo, so a picture counts only by the rule for pictures.
    pairs[:, FEATURES.index("attachments.jaccard")] *= 1 - pairs[:, FEATURES.index("picture.both")]
    return bool((pairs[:, None] >= least).all(axis=2).any())


def _shares(sketches: Bytes) -> tuple[float, float, float, float]:
    """Returns how much of the other rows' text row 0 has, how much of it is new, and the same for them."""
    others = sketches[1:]
    agreeing = (sketches[:, None] == others) & (others != 0)
    agreeing[1:] &= ~np.eye(len(others), dtype=np.bool_)[:, :, None]
    shared = agreeing.any(axis=1).sum(axis=1)
    known = shared / max(np.count_nonzero(others) / len(others), 1)
    foreign = 1 - shared / np.maximum(np.count_nonzero(sketches, axis=1), 1)
    if len(others) == 1:
        return known[0], foreign[0], 1, 0
    return known[0], foreign[0], min(np.median(known[1:]), 1), np.median(foreign[1:])
