"""A verdict, a merge or a split reaches the verdict's other streams, even if its worker dies in between."""

import pytest

from made_up import CALL, copy, notice
from mailflock.engine.ids import stored_id
from mailflock.errors import StoreError
from mailflock.features.corrections.splitting import Wanted
from mailflock.features.verdicts.across_streams import Campaign
from mailflock.features.verdicts.verdicts import new_verdict
from windows import OPERATOR


@pytest.fixture
def detector(open_detector):
    return open_detector(streams=["default", "other"])


def held_in_both(detector, mails):
    sent, streams = [detector.submit(each) for each in mails], list(detector.streams.values())
    campaign = Campaign(streams[0], stored_id(sent[0].batch_id), streams, detector.model)
    campaign.give(new_verdict("hold", OPERATOR, None, streams[0].now), OPERATOR, streams)
    return campaign, [stored_id(each.mail_id) for each in sent]


def cut_off(detector, change):
    """Makes a change that ends just before its first commit in the other stream."""

    def die(_):
        raise StoreError("the worker has gone")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(detector.stream("other").window, "commit", die)
        with pytest.raises(StoreError):
            change()


def merge_cut_off(detector):
    campaign, _ = held_in_both(detector, [copy(1, 0), copy(1, 1)])
    target = stored_id([detector.submit(copy(2, each)) for each in range(2)][-1].batch_id)
    cut_off(detector, lambda: campaign.merge(target, OPERATOR))
    return campaign


def test_the_sweep_passes_a_merge_on(detector):
    merge_cut_off(detector)
    detector.sweep()
    assert detector.submit(copy(2, 5), stream="other").action == "hold"


def test_the_sweep_passes_a_split_on(detector):
    campaign, ids = held_in_both(detector, [notice(0, CALL), notice(1, CALL), notice(2), notice(3)])
    cut_off(detector, lambda: campaign.split(Wanted(campaign.batch_id, ids[2:]), OPERATOR))
    detector.sweep()
    actions = [detector.submit(each, stream="other").action for each in (notice(7, CALL), notice(8))]
    assert actions == ["hold", "tag"]


def test_a_verdict_that_a_person_has_given_there_meanwhile_stays(detector):
    campaign, other = merge_cut_off(detector), detector.stream("other")
    campaign._replace(stream=other, permitted=[other]).give(
        new_verdict("allow", OPERATOR, None, other.now), OPERATOR
    )
    detector.sweep()
    assert detector.submit(copy(1, 5), stream="other").action == "allow"


@pytest.mark.parametrize(("chosen", "action"), [(None, "allow"), ([], "tag")])
def test_the_sweep_passes_on_a_change_of_the_verdict_which_an_undo_takes_back(detector, chosen, action):
    campaign, _ = held_in_both(detector, [copy(1, 0), copy(1, 1)])
    verdict = new_verdict("allow", OPERATOR, None, campaign.stream.now)
    cut_off(detector, lambda: campaign.give(verdict, OPERATOR, chosen))
    detector.sweep()
    assert detector.submit(copy(1, 5), stream="other").action == action
    campaign.undo(OPERATOR)
    assert detector.submit(copy(1, 6), stream="other").action == "hold"


def test_a_lift_that_comes_before_the_sweep_still_reaches_each_stream(detector):
    campaign, _ = held_in_both(detector, [copy(1, 0), copy(1, 1)])
    verdict = new_verdict("reject", OPERATOR, None, campaign.stream.now)
    cut_off(detector, lambda: campaign.give(verdict, OPERATOR))
    campaign.lift(OPERATOR)
    detector.sweep()
    assert detector.submit(copy(1, 5), stream="other").action == "tag"
