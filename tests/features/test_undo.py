"""An undo puts back what stood before, after any sequence of actions in one stream or two."""

import random
from contextlib import suppress
from itertools import count

import pytest
from msgspec.structs import replace

from made_up import CALL, copy, notice
from mailflock import Detector, Envelope, Settings
from mailflock.engine.ids import stored_id
from mailflock.errors import InputError
from mailflock.features.corrections.corrections import confirm
from mailflock.features.corrections.splitting import Wanted
from mailflock.features.privacy.erasure import erase_mail
from mailflock.features.verdicts.across_streams import Campaign
from mailflock.features.verdicts.undoing import STEPS
from mailflock.features.verdicts.verdicts import new_verdict
from mailflock.store.queries import batch_named, find_batch, list_members
from mailflock.store.tables import PINS
from windows import OPERATOR, check_invariants, give

RULE = {"name": "traps", "action": "hold", "min_traps": 1, "verdict_for": "1d"}
TRAP = Envelope(recipients=("trap@example.net",))
KINDS = (lambda number: copy(1, number), lambda number: copy(2, number), notice, lambda n: notice(n, CALL))
MAILS = [[kind(number) for number in range(12)] for kind in KINDS]


class Site:
    def __init__(self, detector, seed):
        self.detector, self.chance, self.numbers = detector, random.Random(seed), count()
        self.streams, self.batches = list(detector.streams.values()), []
        for kind in (*MAILS, *MAILS):
            self.post(kind)

    def post(self, kind=None, envelope=None):
        stream, raw = self.chance.choice(self.streams), self.chance.choice(kind or self.chance.choice(MAILS))
        raw = raw.replace(b"Message-ID: <", b"Message-ID: <%d." % next(self.numbers))
        self.batches.append(
            (stream, stored_id(self.detector.submit(raw, envelope, stream=stream.name).batch_id))
        )

    def campaign(self):
        """Chooses a batch, more often a judged one, and a token that is now and then for its stream alone."""
        # The ids are random, so the choice goes by the order in which the batches came to be seen.
        for stream in self.streams:
            pinned = stream.batches([batch_id for batch_id, _ in PINS.scan(stream)])
            pinned.sort(key=lambda each: each.batch.first_time)
            self.batches += [(stream, each.batch.id) for each in pinned]
        stream, batch_id = self.chance.choice([each for each in self.batches[-30:] if find_batch(*each)])
        # What a rule lends follows it by itself, where a limited token cannot put back just what stood.
        permitted = self.streams if stream.lend or self.chance.random() < 0.85 else [stream]
        return Campaign(stream, batch_id, permitted, self.detector.model)

    def standing(self):
        """Returns each verdict with all that it goes by, and the batches that rules must leave alone."""
        found = {}
        for stream in self.streams:
            for loaded in stream.batches([batch_id for batch_id, _ in PINS.scan(stream)]):
                if verdict := loaded.verdict:
                    judged = {each.id for group in loaded.pin.judged for each in group}
                    found[stream.name, loaded.batch.id] = (
                        replace(verdict, judged=()),
                        judged,
                        loaded.pin.cleared,
                    )
                if loaded.batch.is_overruled:
                    found[stream.name, loaded.batch.id, "overruled"] = None, None, None
        return found

    def is_back_at(self, expected):
        """Checks that all stands as expected, and says whether lending has left it at that.

        An undo makes the outbound stream follow the rule again. So that may get a verdict which it had not
        been lent before, or lose one whose rule's verdict had ended.
        """
        now = self.standing()
        lenders = {each.time for each, *_ in expected.values() if each and each.rule and not each.is_lent}
        for key, (verdict, *_) in (now | expected).items():
            if not (verdict and verdict.is_lent and (key not in expected or verdict.time not in lenders)):
                assert now.get(key) == expected.get(key)
        return now == expected

    def give(self, campaign):
        action, lasts = self.chance.choice(["allow", "hold", "reject"]), self.chance.choice([None, 3600])
        chosen = self.chance.choice([None, [], campaign.permitted, campaign.permitted])
        campaign.give(new_verdict(action, OPERATOR, lasts, campaign.stream.now), OPERATOR, chosen)

    def lift(self, campaign):
        campaign.lift(OPERATOR)

    def undo(self, campaign):
        campaign.undo(OPERATOR)

    def merge(self, campaign):
        own = [batch_id for stream, batch_id in self.batches if stream is campaign.stream]
        campaign.merge(self.chance.choice(own or [campaign.batch_id]), OPERATOR)

    def split(self, campaign):
        members = list_members(campaign.stream, batch_named(campaign.stream, campaign.batch_id), 1).items
        if not members:
            raise InputError("it has no mail")
        entry = campaign.split(Wanted(campaign.batch_id, [members[0].id]), OPERATOR)
        self.batches.append((campaign.stream, entry.other_batch_id))

    def confirm(self, campaign):
        confirm(campaign.stream, campaign.batch_id, OPERATOR)

    def mail(self, _):
        self.post()

    def trap(self, _):
        self.post(envelope=TRAP)


def detector_with(streams):
    outbound = {"outbound_stream": "outbound"} if "outbound" in streams else {}
    return Detector(
        Settings(store="memory", streams=streams, rules=[RULE], trap_addresses=TRAP.recipients, **outbound)
    )


@pytest.mark.parametrize(
    "streams", [["default"], ["default", "outbound"], ["default", "other"]], ids="+".join
)
@pytest.mark.parametrize("seed", range(8))
def test_undo_restores_what_stood_before_or_else_changes_nothing(streams, seed):
    with detector_with(streams) as detector:
        site, restored = Site(detector, seed), 0
        changes = [site.give] * 5 + [site.lift, site.undo] * 2
        for _ in range(40):
            act = site.chance.choice([*changes, site.merge, site.split, site.confirm, site.mail, site.trap])
            campaign, before = site.campaign(), site.standing()
            try:
                act(campaign)
            except InputError:
                assert site.standing() == before
                continue
            after = site.standing()
            if act in changes:
                for expected in (before, after)[: site.chance.choice([0, 1, 2, 2])]:
                    campaign.undo(OPERATOR)
                    restored += 1
                    if not site.is_back_at(expected):
                        break
            elif act in (site.merge, site.split):
                with pytest.raises(InputError, match="not after a merge or split"):
                    campaign.undo(OPERATOR)
                assert site.standing() == after
        assert restored
        for stream in site.streams:
            check_invariants(stream)


def test_a_rule_acts_again_once_the_lift_of_its_verdict_is_undone(pass_time):
    with detector_with(["default"]) as detector:
        stream = detector.stream("default")
        batch = [detector.submit(raw, TRAP) for raw in MAILS[0][:3]][-1].batch_id
        campaign = Campaign(stream, stored_id(batch), [stream], detector.model)
        campaign.lift(OPERATOR)
        assert detector.submit(MAILS[0][3]).action == "tag"
        campaign.undo(OPERATOR)
        assert batch_named(stream, campaign.batch_id).verdict.rule == "traps"
        pass_time(stream, 86401)
        assert detector.submit(MAILS[0][4], TRAP).reason == "rule:traps"


def test_no_undo_brings_back_an_erased_mail():
    with detector_with(["default"]) as detector:
        stream, first = detector.stream("default"), detector.submit(MAILS[0][0])
        campaign = Campaign(stream, stored_id(first.batch_id), [stream], detector.model)
        give(detector, first.batch_id, "hold")
        detector.submit(MAILS[0][1])
        campaign.undo(OPERATOR)
        assert [len(step.pin.members) for _, step in STEPS.scan(stream)] == [1]
        erase_mail(stream, stored_id(first.mail_id), OPERATOR)
        with suppress(InputError):
            campaign.undo(OPERATOR)
        assert (STEPS.count(stream), batch_named(stream, campaign.batch_id).pinned) == (0, [])
