"""Whether a verdict or a rule reaches a mail of its batch.

The score says that a mail was made from the batch's template. This says whether it carries what was judged.
It is a fixed rule and not learned, so that no retrained model can lift what it asks for.

What stayed the same in the judged mails must be there, and what varied among them may vary. Who sent the mail
sets how much is asked:

- Any mail must say some of what they say, or have one of their pictures, files, links or numbers.
- A firm's mail, if they are copies of one text, must also have their marks, or others in their place.
- Mail that may be the honest use of a service which they abused must have their words too. That is mail from
  the same service, from a known sender, or from another authenticated sender where they all had one.
- Mail in which a known sender has nothing new is reached only if that sender's own mail was judged.
"""

from collections.abc import Collection, Sequence
from itertools import chain
from typing import Literal, NamedTuple

from mailflock.engine.batch import fingerprint_in, id_in
from mailflock.engine.comparing import (
    TELLING,
    has_other_content,
    has_their_text,
    has_their_words,
    is_like,
    keys_of,
    lacking,
    leads_somewhere,
    news_in,
    shared_contacts,
    shared_text,
)
from mailflock.engine.member import AUTHENTICATED, Member
from mailflock.engine.model import Model

_MOST_GROUPS = 8
# The share of their phrases that mails have in common, if they are copies, and if each is worded anew.
_ONE_TEXT, _REWORDED = 0.5, 0.3
# Unrelated mails share a logo, a form, a subject or a provider's links. So that alone is enough for a mail
# which lacks the one text that was judged only if its score is beyond doubt.
_CLEAR_SCORE = 1.5


class Judged(NamedTuple):
    """The mails that a verdict or a rule goes by."""

    groups: Sequence[Sequence[Member]]
    """Each was judged at one time, and reaches on its own."""
    cleared: Sequence[Member] = ()
    """Users have reported these as not spam."""
    ignored: Collection[str] = ()
    """An operator has taken these marks off."""
    whole_template: bool = False


class Spared(NamedTuple):
    """Why a mail is not reached."""

    why: Literal["score", "content", "marks", "words", "known_sender", "cleared"]
    marks: tuple[str, ...] = ()
    """These are the marks of the nearest judged mail that it lacks."""


def reaches(mail: Member, judged: Judged, model: Model) -> bool:
    return not why_spared(mail, judged, model)


def why_spared(mail: Member, judged: Judged, model: Model) -> Spared | None:
    """Returns what a mail lacks, or None if it is reached."""
    if any(is_like(mail, each) for each in judged.cleared):
        return Spared("cleared")
    if judged.whole_template:
        return None
    reasons = [
        _why_spared_by(nearest, mail, judged) if _has_their_content(mail, group, model) else Spared("content")
        for group, nearest in _groups_near(mail, judged.groups, model)
    ]
    return None if None in reasons else next(iter(reasons), Spared("content"))


def _groups_near(
    mail: Member, groups: Sequence[Sequence[Member]], model: Model
) -> list[tuple[Sequence[Member], Sequence[Member]]]:
    """Returns the groups of the mail's own template, the nearest first, each with its mails of that template.

    After a merge a verdict has unlike campaigns, and what is asked for one says nothing of another. If the
    mail is like none of them, the nearest is returned.
    """
    if not (mails := list(chain.from_iterable(groups))):
        return []
    scores = model.scores(mail.fingerprint, list(map(fingerprint_in, mails))).tolist()
    score_of = dict(zip(map(id_in, mails), scores, strict=True))
    ranked = sorted(filter(None, groups), key=lambda group: -max(score_of[each.id] for each in group))
    near = [(group, [each for each in group if score_of[each.id] > 0]) for group in ranked[:_MOST_GROUPS]]
    return [each for each in near if each[1]] or [(ranked[0], ranked[0])]


def _has_their_content(mail: Member, mails: Sequence[Member], model: Model) -> bool:
    if mail.fingerprint.views in [each.fingerprint.views for each in mails]:
        return True
    if has_their_text(mail.fingerprint, others := list(map(fingerprint_in, mails))):
        return True
    is_one_text = shared_text(others) >= _ONE_TEXT
    if is_one_text and model.scores(mail.fingerprint, others).max() < _CLEAR_SCORE:
        return False
    # Behind a gateway that wraps links, all mail has the same ones. One judged mail may still be reworded.
    by_links = not is_one_text or len(mails) == 1
    if has_other_content(mail.fingerprint, others, model.feature_map.idf, by_links=by_links):
        return True
    # Of a stranger, texts that are each worded anew ask only for a way to profit.
    is_unprompted = not (
        mail.standing.is_known or any(map(mail.fingerprint.has, ("in_thread", "reply_subject")))
    )
    is_free = is_unprompted and shared_text(others) < _REWORDED
    return any(
        (shared_contacts(mail, each) or (is_free and leads_somewhere(each))) and not lacking(mail, each)
        for each in mails
    )


def _why_spared_by(group: Sequence[Member], mail: Member, judged: Judged) -> Spared | None:
    # Marks cannot be made again, so a mail that was stored without them is judged by its content alone.
    if not mail.marks.words or not all(each.marks.words for each in group):
        return None
    standing, domain = mail.standing, mail.marks.domain
    if standing.is_familiar and all(each.standing.sender != standing.sender for each in group):
        new = keys_of(mail) - keys_of(mail, standing.usual | mail.marks.own)
        if all(new.isdisjoint(keys_of(each)) for each in group):
            return Spared("known_sender")

    is_authenticated, senders = standing.proof == AUTHENTICATED, {each.author for each in group}
    is_their_service = mail.is_from_a_service and all(each.marks.domain == domain for each in group)
    is_another_customer = is_authenticated and len(senders) == 1 and mail.author not in senders
    is_another_customer &= not mail.marks.links_to_own_domain
    asks_for_words = standing.is_known or is_their_service or is_another_customer
    is_firm = is_authenticated or mail.is_from_a_service
    if (
        asks_for_words
        or mail.is_bounce
        or (is_firm and shared_text(list(map(fingerprint_in, group))) >= _ONE_TEXT)
    ):
        lacks = [lacking(mail, each, judged.cleared, judged.ignored) for each in group]
        if all(lacks):
            return Spared("marks", min(lacks, key=len))
    constant = frozenset.intersection(*map(keys_of, group))
    # With a known sender it is clear which marks are the scam's own.
    if not asks_for_words or (standing.usual and not constant.isdisjoint(news_in(mail))):
        return None
    # Where only one number or link held unlike texts together, a mail with another needs to be a copy.
    missing = constant.difference(keys_of(mail), judged.ignored)
    kinds = TELLING if any(each.startswith("link") for each in judged.ignored) else (*TELLING, "page:")
    is_replaced = any(each.startswith(kinds) for each in missing)
    return None if has_their_words(mail, group, must_be_copy=is_replaced) else Spared("words")
