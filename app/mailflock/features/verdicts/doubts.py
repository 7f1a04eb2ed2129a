"""What an operator should look at before holding a batch back."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from mailflock.engine.comparing import TELLING, keys_of
from mailflock.engine.member import Member


def doubts_about(members: Sequence[Member]) -> list[str]:
    doubts = []
    if replies := sum(each.fingerprint.has("in_thread") for each in members):
        doubts.append(
            f"It has replies in it ({replies} of {len(members)}). Check that people did not write them."
        )
    if len(kinds := kinds_of(members)) > 1:
        doubts.append(
            f"It looks mixed: {len(kinds[0])} of {len(members)} mails agree in their links, phone numbers"
            " and reply addresses, and the rest have others."
            " One kind may be genuine, and the other an imitation."
        )
    return doubts


def kinds_of(mails: Sequence[Member]) -> list[list[Member]]:
    """Sorts mails by where they lead a reader, the commonest kind first. Those without marks are left out.

    Where a link or number is new in each mail, only its kind counts.
    """
    marked = [
        (each, {key for key in keys_of(each) if key.startswith(TELLING)})
        for each in mails
        if each.marks.words
    ]
    counts, kinds = Counter(key for _, keys in marked for key in keys), defaultdict(list)
    for mail, keys in marked:
        own = keys_of(mail, mail.marks.own)
        named = (key if counts[key] > 1 else (key.partition(":")[0], key in own) for key in keys)
        kinds[frozenset(named)].append(mail)
    return sorted(kinds.values(), key=len, reverse=True)
