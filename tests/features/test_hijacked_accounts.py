from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks import hijacking
from made_up import note
from mailflock.features.accounts.verdicts import judge_account, verdict_on
from mailflock.features.alerts.alerts import standing_alerts
from mailflock.features.audit.trail import trail
from mailflock.reading.envelope import Envelope
from windows import OPERATOR

RULE = {"name": "hijacked", "min_recipients": 10}
THIEF = {"user": "ann@example.org", "client_address": "203.0.113.9"}
# The manual names these as what the rule gets wrong.
HELD_THOUGH_HONEST = ("A first mail merge to strangers", "A new, unlisted account")
MISSED = ("Through your webmail, with neither", "Slowly")


def send(detector, number, count=4, **envelope):
    recipients = tuple(f"{number}.{each}@example.net" for each in range(count))
    envelope = {"recipients": recipients, "queue_id": f"Q{number}"} | THIEF | envelope
    answer = detector.submit(note(number, From="ann@example.org"), Envelope(**envelope))
    return answer.action, answer.reason


def alerts(detector):
    return standing_alerts([detector.stream("default")], 9, None).items


@pytest.mark.parametrize("name", hijacking.HONEST | hijacking.HIJACKED)
def test_the_recommended_rule_holds_what_the_manual_says(name):
    history, run = (hijacking.HONEST | hijacking.HIJACKED)[name]
    result = hijacking.play((history, run._replace(per_mail=max(run.per_mail, 50))), 1, hijacking.RECOMMENDED)
    assert result.is_held == ((name in hijacking.HIJACKED) != name.startswith(HELD_THOUGH_HONEST + MISSED))


@pytest.mark.parametrize("keep_text", [True, False])
def test_an_account_is_held_from_the_mail_that_crosses_the_limit_until_a_person_lifts_that(
    open_detector, keep_text
):
    detector = open_detector(account_rules=[RULE], keep_text=keep_text, alert_recipients=0)
    stream = detector.stream("default")
    assert [send(detector, at) for at in range(4)] == [("tag", "default")] * 2 + [("hold", "account")] * 2
    assert send(detector, 4, client_address="10.0.0.1") == ("hold", "account")
    assert send(detector, 5, recipients=("postmaster@example.org",))[0] == "tag"
    assert send(detector, 6, user="bob@example.org")[0] == "tag"
    (found,) = alerts(detector)
    assert (found.alert.kind, found.alert.recipients, found.is_open) == ("stopped", 12, True)
    assert "the rule “hijacked” holds it (from a network that is new to it;" in found.alert.headline
    assert ("ann@" in found.alert.headline) == keep_text
    assert [(each.event, each.by) for each in trail(stream, None, 9).items] == [("set", "rule hijacked")]

    judge_account([stream], found.alert.user, None, OPERATOR)
    assert {send(detector, at) for at in range(10, 16)} == {("tag", "default")}
    assert [each.is_open for each in alerts(detector)] == [False]


def test_one_mail_to_many_is_held_itself_and_several_workers_give_one_verdict(open_detector):
    detectors = [open_detector(account_rules=[RULE], store_timeout=30) for _ in range(3)]
    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(send, detectors, range(3), [600] * 3)) == {("hold", "account")}
    assert [each.alert.kind for each in alerts(detectors[0])] == ["stopped"]


@pytest.mark.parametrize(
    "settings",
    [
        {"account_rules": []},
        {"alert_exempt_users": ["ann@example.org"]},
        {"alert_exempt_networks": ["203.0.113.0/24"]},
        {"exempt_users": ["ann@example.org"]},
        {"alert_networks": ["203.0.113.0/24"]},
    ],
    ids=lambda settings: next(iter(settings)),
)
def test_nothing_is_held_without_a_rule_or_of_a_listed_sender(open_detector, settings):
    assert send(open_detector(**{"account_rules": [RULE]} | settings), 1, 600) == ("tag", "default")


def test_a_rule_that_observes_only_alerts_and_holds_the_same_flood_once_it_acts(open_detector):
    detector = open_detector(account_rules=[RULE | {"observe": True}])
    assert send(detector, 1, 20) == ("tag", "default")
    assert "the rule hijacked would hold it, but only observes" in alerts(detector)[0].alert.headline
    assert not verdict_on(detector.stream("default"), THIEF["user"])
    assert send(open_detector(account_rules=[RULE]), 2, 20) == ("hold", "account")


def test_a_retry_counts_once(open_detector):
    detector = open_detector(account_rules=[RULE])
    envelope = Envelope(recipients=tuple(f"{each}@example.net" for each in range(6)), **THIEF)
    assert {detector.submit(note(1), envelope, idempotency_key="k").action for _ in range(3)} == {"tag"}
