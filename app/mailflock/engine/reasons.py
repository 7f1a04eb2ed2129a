"""The reasons for an action, and the marks that they name, in words."""

from collections.abc import Iterable, Sequence

from mailflock.display import inert
from mailflock.engine.member import AUTHENTICATED, Member, concealed_mark
from mailflock.reading.digests import concealed

_REASONS = {
    "default": "no verdict or rule applied when it came",
    "verdict": "its batch had a verdict when it came",
    "weak:verdict": "its batch had a verdict, but it was too unlike the mails that the verdict was given on",
    "weak": "the rule {} applied, but it was too unlike the mails that the rule went by",
    "rule": "the rule {} applied",
    "observed": "the rule {} applied, but only observes",
    "account": "its account had a verdict",
    "shared": "it also went to another customer, and gets only one action for all its recipients",
    "filter": "the spam filter decided so",
    "unable": "the spam filter was told to {} it, and could not",
    "unscanned": "it was not checked in time",
    "unscanned:down": "mailflock was down when it came, and found it in a mailbox afterwards",
    "found": "the agent found it in the hold queue without a record",
    "exempt": "the {} exemption spared it",
    "exempt:bounce": "it is a bounce of a mail that this site really sent, which no verdict or rule stops",
    "exempt:alert": "mailflock sent it itself",
    "exempt:forward": "a user forwarded it to the abuse desk, which no verdict or rule stops",
}
SPARED = {
    "score": "matched the template too weakly",
    "content": "had too little of the judged mails' content",
    "marks": "lacked a mark of the judged mails",
    "words": "lacked too many of the judged mails' words",
    "known_sender": "came from a known sender, with no new mark that the judged mails have",
    "cleared": "matched mail that users have reported as not spam",
    "exempt": "had an exemption",
}
# How each kind of mark is named with its value, and without.
_MARKS = {
    "link": ("a link to {}", "a link"),
    "phone": ("the phone number {}", "a phone number"),
    "address": ("the address {}", "an address"),
    "reply": ("the reply address {}", "a reply address"),
    "account": ("", "a bank account or wallet"),
    "file": ("", "an attached file"),
    "picture": ("", "a picture"),
    "returned": ("", "the subject of the returned mail"),
}
# So few digits of a digest tell one batch's marks apart, and do not give a number away.
_ID_DIGITS = 4
MOST_NAMED = 3


def in_words(reason: str) -> str:
    """Returns the reason as a clause that can follow "because"."""
    kind, _, name = reason.partition(":")
    return (_REASONS.get(reason) or _REASONS.get(kind, "{1}")).format(name, reason)


def mark_id(mark: str) -> str:
    """Returns the name by which a mark is taken off, such as `phone-3fa2`. A bare kind is its own."""
    kind, _, digest = concealed_mark(mark).partition(":#")
    return f"{kind}-{digest[:_ID_DIGITS]}" if digest else kind.rstrip(":")


def mark_in_words(mark: str) -> str:
    """Names a mark, or only its kind if its value is a digest or says nothing to a reader."""
    kind, _, value = mark.partition(":")
    with_value, without = _MARKS.get(kind, ("", "a mark"))
    if not with_value or value == concealed(value):
        return without
    host, _, page = inert(value).partition("/")
    return f"a link to a page at {host}" if kind == "link" and page else with_value.format(inert(value))


def listed(names: Iterable[str]) -> str:
    """Joins the first few names as a sentence does."""
    found = list(dict.fromkeys(names))
    *first, last = found if len(found) <= MOST_NAMED + 1 else [*found[:MOST_NAMED], "more marks"]
    return f"{', '.join(first)} and {last}" if first else last


def spared_in_words(mail: Member, others: Sequence[Member]) -> str | None:
    """Says what a spared mail lacked. The values of those marks come from `others`, if they have them."""
    if not mail.lacked or not mail.reason.startswith("weak:"):
        return None
    why, *ids = mail.lacked
    if not ids:
        return f"It {SPARED[why]}."
    marks = {mark_id(mark): mark for each in others for mark in each.marks.values}
    names = (mark_in_words(marks.get(each, each.partition("-")[0])) for each in ids)
    return f"It lacked what the judged mails have: {listed(names)}."


def standing_in_words(mail: Member) -> str:
    """Says what the site knew of a mail's sender when the mail came."""
    standing = mail.standing
    known = "known" if standing.is_known else "not known"
    proof = "authenticated" if standing.proof == AUTHENTICATED else "not authenticated"
    return f"{known}, {proof}" + ", and with nothing new in this mail" * standing.is_familiar
