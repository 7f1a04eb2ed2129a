"""What a verdict asks of a mail, in words, and an operator's choices about that.

The words must stay true of `why_spared` in `engine/reach.py`.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from mailflock.engine.batch import LoadedBatch
from mailflock.engine.comparing import keys_of
from mailflock.engine.judging import judged_by_pin
from mailflock.engine.member import HOLDING_BACK, Member, concealed_mark
from mailflock.engine.pin import Verdict
from mailflock.engine.reasons import listed, mark_id, mark_in_words
from mailflock.errors import InputError
from mailflock.features.verdicts.verdicts import pin_for
from mailflock.store.stream import Stream
from mailflock.store.transaction import Transaction

_SENDERS, _GROUPS_NAMED = 10, 3


@dataclass(frozen=True, slots=True)
class Mark:
    mark_id: str
    name: str
    is_usual: bool
    """It is of the sender's own domain, or the sender has always had it."""
    is_ignored: bool
    """An operator has taken it off."""


@dataclass(frozen=True, slots=True)
class Terms:
    sentence: str
    marks: list[Mark]
    whole_template: bool
    spared: dict[str, int]
    """These are the latest mails that it spared, or in a dry run would spare, by what they lacked."""
    spared_senders: dict[str, int]


def terms_of(loaded: LoadedBatch, decided: Sequence[Member] = ()) -> Terms:
    """Returns what the batch's verdict asks for, and which of the `decided` mails it spared."""
    judged = judged_by_pin(loaded)
    marked = [group for group in judged.groups if all(each.marks.words for each in group)]
    marks = [_marks_of(group, judged.ignored) for group in marked]
    if judged.whole_template or not loaded.holds_back:
        sentence = "It reaches all mail of this template, whatever that says"
    elif len(marked) < len(judged.groups) or not marked:
        sentence = (
            "It reaches mail of this template that has some of the judged mails' text, links or files,"
            " as an earlier release stored those without marks"
        )
    else:
        wanted = list(dict.fromkeys(map(_asked_by, marks)))
        either = "; or ".join(wanted[-_GROUPS_NAMED:]) + "; or other marks" * (len(wanted) > _GROUPS_NAMED)
        sentence = f"It reaches mail of this template that has {either}."
        sentence += " Mail from an unknown sender may be reached with less"
    if judged.cleared and loaded.holds_back:
        sentence += ". It spares mail like that which users have reported as not spam, or which was split out"
    spared = [(why, each.sender) for each in decided if (why := _why_spared(each))]
    return Terms(
        sentence + ".",
        sorted(
            {each.mark_id: each for group in marks for each in group}.values(), key=lambda each: each.is_usual
        ),
        judged.whole_template,
        dict(Counter(why for why, _ in spared).most_common()),
        dict(Counter(sender for _, sender in spared).most_common(_SENDERS)),
    )


def with_choices(
    verdict: Verdict,
    loaded: LoadedBatch,
    stream: Stream,
    whole_template: bool | None = None,
    ignored_marks: Collection[str] | None = None,
    recall: bool | None = None,
) -> Verdict:
    """Returns the verdict with an operator's choices. None keeps the standing verdict's."""
    standing = loaded.verdict or verdict
    ignored = standing.ignored
    if ignored_marks is not None:
        frozen = loaded.pinned + pin_for(Transaction(stream), loaded, verdict).members
        keys = {*ignored, *(key for each in frozen for key in keys_of(each))}
        keys |= {each.partition(":")[0] for each in keys}
        if unknown := set(ignored_marks).difference(map(mark_id, keys)):
            raise InputError(f"this verdict has no mark {min(unknown)!r}; its preview lists them")
        ignored = tuple(sorted(each for each in keys if mark_id(each) in ignored_marks))
    if whole_template is None:
        # An upgraded verdict names no judged mails, and nobody chose the whole template for it.
        whole_template = standing.whole_template and bool(standing.judged)
    if recall and verdict.action not in HOLDING_BACK:
        raise InputError("a recall needs a verdict to hold, defer or reject")
    recall = (standing.recall if recall is None else recall) and verdict.action in HOLDING_BACK
    return replace(verdict, whole_template=whole_template, ignored=ignored, recall=recall)


def _marks_of(group: Sequence[Member], ignored: Collection[str]) -> list[Mark]:
    """Returns the marks that all of these mails have, and each kind of which all have one that varies."""
    constant = frozenset.intersection(*map(keys_of, group))
    usual = frozenset.union(*(keys_of(each, each.standing.usual | each.marks.own) for each in group))
    kinds = [{key.partition(":")[0] for key in keys_of(each) - constant - usual} for each in group]
    latest, found = group[-1], dict[str, str]()
    for mark in latest.marks.values:
        kind, key, name = mark.partition(":")[0], concealed_mark(mark), mark_in_words(mark)
        if kind == "page":  # No mail is spared for lack of one.
            continue
        if kind == "returned":  # These are single words, which count together.
            found[kind] = name
        elif key in constant:
            # A firm's own addresses are never asked for.
            if kind not in ("address", "reply") or key not in keys_of(latest, latest.marks.own):
                found[key] = name
        elif key not in usual and all(kind in each for each in kinds):
            example = f" (such as {name})" * (name != mark_in_words(kind))
            found.setdefault(kind, f"{mark_in_words(kind)} that varies{example}")
    return [
        Mark(mark_id(key), name, key in usual, key in ignored or key.partition(":")[0] in ignored)
        for key, name in found.items()
    ]


def _asked_by(marks: Sequence[Mark]) -> str:
    asked = [each for each in marks if not each.is_ignored]
    names = [each.name for each in asked if not each.is_usual] or [each.name for each in asked]
    if not names:
        return "the judged mails' words"
    if names == [mark_in_words("returned")]:
        return f"{names[0]}, if it is a bounce, and the judged mails' words"
    others = "another in its place" if len(names) == 1 else "others in their place"
    return f"{listed(names)}, or {others}, and the judged mails' words"


def _why_spared(mail: Member) -> str | None:
    if mail.reason == "weak:verdict":
        return mail.lacked[0] if mail.lacked else "score"
    return "exempt" if mail.reason.startswith("exempt:") else None
