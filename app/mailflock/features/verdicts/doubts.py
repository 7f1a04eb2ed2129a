"""What an operator should look at before holding a batch back."""

from collections import defaultdict
from collections.abc import Sequence

from mailflock.engine.member import Member
from mailflock.reading.layout import SPANS


def doubts_about(members: Sequence[Member]) -> list[str]:
    doubts = []
    if replies := sum(each.fingerprint.has("in_thread") for each in members):
        doubts.append(
            f"It has replies in it ({replies} of {len(members)}). Check that people did not write them."
        )
    if apart := _of_one_firm(members):
        doubts.append(
            f"It looks mixed: mail with a sender's domain and links of its own ({apart} of {len(members)})"
            " stands beside mail with others. One kind may be genuine, and the other an imitation."
        )
    return doubts


def _of_one_firm(members: Sequence[Member]) -> int:
    """Returns how many have one sender's domain and one set of link domains, which no other member has.

    A campaign that rotates its domains mixes them. One that makes new ones for each mail repeats none.
    """
    pairs = [
        (each.fingerprint.views[SPANS["sender_domain"]], each.fingerprint.views[SPANS["link_domains"]])
        for each in members
    ]
    links_of, senders_of = defaultdict(set), defaultdict(set)
    for sender, links in pairs:
        links_of[sender].add(links)
        senders_of[links].add(sender)
    own = [
        pairs.count(each) for each in set(pairs) if len(links_of[each[0]]) == len(senders_of[each[1]]) == 1
    ]
    is_one_off = len(own) > len(members) / 2
    return min((count for count in own if count < len(members) and (count > 1 or not is_one_off)), default=0)
