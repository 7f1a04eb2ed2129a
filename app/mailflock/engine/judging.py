"""Which mails a verdict or a rule goes by. In a mixed batch, they are those with evidence against them."""

from collections.abc import Sequence

from mailflock.engine.batch import LoadedBatch
from mailflock.engine.comparing import common_words, is_like, is_one_of, keys_of, missing_words, news_in
from mailflock.engine.member import Member
from mailflock.engine.model import Model
from mailflock.engine.reach import Judged, reaches
from mailflock.settings.policy import Rule

# So many users or mailboxes must have evidence against spared mail before a verdict is extended to it.
WITNESSES_TO_EXTEND = 3
# Such mail must share a mark that the judged mails lack, or this many words.
_NEW_WORDS = 6


def judged_by_pin(loaded: LoadedBatch) -> Judged:
    """Returns the mails that the batch's verdict was given on."""
    if not (pin := loaded.pin):
        return Judged(())
    verdict = loaded.verdict
    ignored, whole_template = (verdict.ignored, verdict.whole_template) if verdict else ((), False)
    return Judged(pin.judged, pin.cleared, ignored, whole_template)


def judged_by_rule(rule: Rule, loaded: LoadedBatch, model: Model) -> Judged:
    """Returns the mails that a rule goes by: the reported or flagged ones, or else the batch's exemplars."""
    if loaded.holds_back:
        return judged_by_pin(loaded)
    if not rule.asks_for_evidence:
        return Judged([loaded.exemplars + loaded.pinned])
    is_disputed = rule.is_disputed_by(loaded.batch.evidence.ham_reports)
    suspects = [each for each in loaded.exemplars if not each.standing.is_familiar] or loaded.exemplars
    accused = _without_strays(loaded.witnessed_as("spam")) or suspects
    if rule.only_strangers and not all(each.is_from_a_stranger for each in accused):
        return Judged(())
    # The exemplars that they reach show how much the campaign varies.
    alike = [each for each in suspects if reaches(each, Judged([accused]), model)]
    return Judged(
        [list({each.id: each for each in accused + alike}.values())],
        loaded.witnessed_as("ham") if is_disputed else (),
    )


def extension_of(loaded: LoadedBatch, model: Model) -> list[Member]:
    """Returns the spared mails that the verdict should now cover too, if the evidence shows any."""
    if len(accused := loaded.witnessed_as("spam")) < WITNESSES_TO_EXTEND:
        return []
    judged = judged_by_pin(loaded)
    spared = [each for each in accused if not reaches(each, judged, model)]
    spared = [each for each in spared if not any(is_like(each, other) for other in judged.cleared)]
    return variant_among(spared, [each for group in judged.groups for each in group])


def variant_among(spared: list[Member], judged: Sequence[Member]) -> list[Member]:
    """Returns the spared mails that are of one new kind, if there are enough of them.

    They must have something in common that the judged mails lack. Three unlike mails of an honest service
    have only its frame in common.
    """
    alike = _without_strays([each for each in spared if each.marks.words])
    return alike if len(alike) >= WITNESSES_TO_EXTEND and _share_news(alike, judged) else []


def _share_news(mails: Sequence[Member], judged: Sequence[Member]) -> bool:
    if set.intersection(*map(news_in, mails)).difference(*map(keys_of, judged)):
        return True
    common = common_words([each.marks.words for each in mails])
    tables = filter(None, (each.marks.words for each in judged))
    return min((missing_words(common, each) for each in tables), default=0) >= _NEW_WORDS


def _are_copies(one: Member, other: Member) -> bool:
    return is_one_of(one, [other], ()) and is_one_of(other, [one], ())


def _without_strays(mails: list[Member]) -> list[Member]:
    """Returns those of one kind, if they are most. A careless click must not add an honest mail to them."""
    if len(mails) < 3 or not all(each.marks.words for each in mails):
        return mails
    copies = max(([each for each in mails if _are_copies(each, one)] for one in mails), key=len)
    reworded = [each for at, each in enumerate(mails) if is_one_of(each, mails[:at] + mails[at + 1 :], ())]
    return next((each for each in (copies, reworded) if 2 * len(each) > len(mails)), mails)
