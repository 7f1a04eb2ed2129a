from datetime import UTC, datetime, timedelta

import pytest
from pydantic import ValidationError

from made_up import copy
from mailflock.detector import Detector
from mailflock.reading.envelope import Envelope
from mailflock.settings.loading import Settings
from windows import give

BURST = {"name": "burst", "action": "defer", "min_mails": 4, "within": "10m", "min_client_addresses": 3}
SECOND_COPY = {"name": "any", "action": "reject", "min_size": 2}
BANK = {"exempt_domains": ["bank.example"], "trusted_authserv_ids": ["mx.example.net"]}


def detector_with(*rules, **settings):
    return Detector(Settings(store="memory", rules=rules, **settings))


def reasons(detector, clients, start=0, **options):
    envelopes = [Envelope(client_address=f"192.0.2.{client}") for client in clients]
    found = [detector.submit(copy(1, start + n), each, **options) for n, each in enumerate(envelopes)]
    return [f"{each.action} {each.reason}" for each in found]


def test_a_rule_applies_from_the_mail_that_reaches_all_its_minimums():
    assert reasons(detector_with(BURST), [1, 2, 3, 1, 2]) == ["tag default"] * 3 + ["defer rule:burst"] * 2
    assert reasons(detector_with(BURST), [1, 1, 2, 2, 2, 3]) == ["tag default"] * 5 + ["defer rule:burst"]


def test_mails_and_clients_from_before_the_rules_time_do_not_count():
    detector, earlier = detector_with(BURST), datetime.now(UTC) - timedelta(minutes=12)
    assert set(reasons(detector, range(6), received_at=earlier)) == {"tag default"}
    assert set(reasons(detector, [1] * 6, start=10)) == {"tag default"}
    assert reasons(detector, [2, 3], start=20) == ["tag default", "defer rule:burst"]


def test_a_rule_that_observes_changes_nothing_and_the_harshest_other_decides():
    observing = SECOND_COPY | {"observe": True}
    mild = {"name": "mild", "action": "hold", "min_size": 3}
    assert reasons(detector_with(observing, mild, BURST), [1, 2, 3, 4]) == [
        "tag default",
        "tag observed:any",
        "hold rule:mild",
        "defer rule:burst",
    ]


def test_a_rule_keeps_to_its_streams():
    detector = detector_with(SECOND_COPY | {"streams": ["out"]}, streams=["default", "out"])
    assert reasons(detector, [1, 1]) == ["tag default"] * 2
    assert reasons(detector, [1, 1], stream="out")[1] == "reject rule:any"


def test_a_rule_only_tags_a_weak_member():
    assert reasons(detector_with(SECOND_COPY, margin=100), [1, 1])[1] == "tag weak:any"


def test_no_rule_touches_a_mail_that_is_alone():
    detector = detector_with({"name": "wide", "action": "reject", "min_recipients": 2})
    envelope = Envelope(recipients=("a@example.net", "b@example.net"))
    assert [detector.submit(copy(1, number), envelope).action for number in range(2)] == ["tag", "reject"]


@pytest.mark.parametrize(("action", "expected"), [("allow", "allow verdict"), ("tag", "reject rule:any")])
def test_allow_lifts_a_batch_out_of_the_rules_and_tag_does_not(action, expected):
    detector = detector_with(SECOND_COPY)
    give(detector, detector.submit(copy(1, 9)).batch_id, action)
    assert reasons(detector, [1]) == [expected]


@pytest.mark.parametrize(
    ("settings", "envelope", "by_rule", "by_verdict"),
    [
        ({"exempt_users": ["Billing"]}, {"user": "BILLING"}, "exempt:user", "exempt:user"),
        ({"exempt_users": ["billing"]}, {"user": "other"}, "rule:any", "verdict"),
        (
            {"exempt_networks": ["192.0.2.0/24"]},
            {"client_address": "192.0.2.9"},
            "exempt:network",
            "exempt:network",
        ),
        (
            {"exempt_networks": "192.0.2.9"},
            {"client_address": "::ffff:192.0.2.9"},
            "exempt:network",
            "exempt:network",
        ),
        ({"exempt_networks": ["[2001:db8::]/32"]}, {"client_address": "192.0.2.9"}, "rule:any", "verdict"),
        ({}, {"mail_from": ""}, "rule:any", "verdict"),
        ({}, {"recipients": ("<Postmaster>", "postmaster@example.net")}, "exempt:postmaster", "verdict"),
        ({}, {"recipients": ("postmaster@example.net", "victim@example.net")}, "rule:any", "verdict"),
        ({}, {}, "rule:any", "verdict"),
    ],
)
def test_exemptions(settings, envelope, by_rule, by_verdict):
    detector = detector_with(SECOND_COPY, **settings)
    batch_id = detector.submit(copy(1, 0)).batch_id
    assert detector.submit(copy(1, 1, To="postmaster@example.net"), Envelope(**envelope)).reason == by_rule
    give(detector, batch_id, "hold")
    assert detector.submit(copy(1, 2), Envelope(**envelope)).reason == by_verdict


def test_mail_that_comes_back_from_a_filter_keeps_its_exemption():
    detector = detector_with(SECOND_COPY, exempt_users=["billing"])
    detector.submit(copy(1, 0), Envelope(user="billing"), idempotency_key="k")
    detector.submit(copy(1, 1))
    assert (
        detector.submit(copy(1, 0), Envelope(client_address="127.0.0.1"), idempotency_key="k").action == "tag"
    )


@pytest.mark.parametrize(
    ("sender", "results", "is_exempt"),
    [
        ("a@bank.example", "mx.example.net; dmarc=pass (p=reject) header.from=bank.example", True),
        ("a@news.bank.example", "MX.example.net;\n\tdkim=pass (2048-bit; ok) header.d=bank.example", True),
        ("a@bank.example", "mx.example.net; spf=pass smtp.mailfrom=b@bounce.bank.example", True),
        ("a@bank.example", "mx.example.net; dmarc=fail header.from=bank.example", False),
        ("a@bank.example", "mx.example.net; dkim=pass header.d=evil.example", False),
        ("a@bank.example", "mx.example.net; dkim=fail (dkim=pass header.d=bank.example)", False),
        ("a@bank.example", "mx.example.net; none", False),
        ("a@bank.example", "mx.example.net; dkim=pass header.i=@mail.bank.example", True),
        ("a@bank.example", "mx.example.net; dkim=pass header.d=evil.example header.i=@bank.example", False),
        ("a@bank.example", "mx.example.net/4Xy1Zq; dkim=pass header.d=bank.example", True),
        ("a@bank.example", "mx.example.net.evil.example/4Xy1Zq; dkim=pass header.d=bank.example", False),
        ("a@bank.example", '"mx.example.net" 1; dkim=pass (geprüft) header.d=bank.example', True),
        (
            "(x@evil.example) a@bank.example (<y@evil.example>)",
            "mx.example.net; dkim=pass header.d=bank.example",
            True,
        ),
        ("(<a@bank.example>) x@evil.example", "mx.example.net; dkim=pass header.d=bank.example", False),
        (
            "a@bank.example",
            "mx.example.net; arc=none smtp.remote-ip=2001:db8::1; dkim=pass header.d=bank.example;",
            True,
        ),
        (
            "a@bank.example",
            "mx.example.net; dmarc=fail header.from=bank.example; spf=pass smtp.mailfrom=x@u.bank.example",
            False,
        ),
        (
            "a@bank.example",
            'mx.example.net; spf=fail smtp.mailfrom="; dkim=pass header.d=bank.example;"@x.example',
            False,
        ),
        ("a@bank.example", "mx.example.net; spf=fail (a; dkim=pass header.d=bank.example; b)", False),
        ("a@bank.example", "mx.evil.example; dmarc=pass header.from=bank.example", False),
        ("a@bank.example", "mx.example.net; " + "(" * 3000, False),
        (
            "a@bank.example",
            "mx.example.net; spf=fail smtp.mailfrom==?utf-8?q?x=3B_dkim=3Dpass_header.d=3Dbank.example?=",
            False,
        ),
        ("a@notbank.example", "mx.example.net; dmarc=pass header.from=notbank.example", False),
        ("a@bank.example\nFrom: a@evil.example", "mx.example.net; dkim=pass header.d=bank.example", False),
    ],
)
def test_a_domain_is_exempt_only_if_a_trusted_server_vouches_for_it(sender, results, is_exempt):
    detector = detector_with(SECOND_COPY, **BANK)
    detector.submit(copy(1, 0))
    raw = copy(1, 1, From="x@x.example").replace(b"x@x.example", sender.encode())
    found = detector.submit(f"Authentication-Results: {results}\n".encode() + raw)
    assert found.reason == ("exempt:domain" if is_exempt else "rule:any")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"rules": [{"name": "all", "action": "reject"}]}, "would apply to every mail"),
        ({"rules": [{"name": "all", "action": "reject", "min_mails": 1}]}, "would apply to every mail"),
        ({"rules": [BURST | {"within": "2h"}]}, "from 1m to 60m"),
        ({"rules": [BURST | {"min_mail": 5}]}, "Extra inputs"),
        ({"rules": [BURST, BURST]}, "same name"),
        ({"rules": [BURST | {"streams": ["out"]}]}, "not in `streams`"),
        ({"exempt_domains": ["bank.example"], "milter": "unix:x"}, "needs `trusted_authserv_ids`"),
        (BANK | {"exempt_domains": ["*.bank.example"]}, "is not a domain"),
        ({"exempt_networks": ["192.0.2.1/24"]}, "host bits"),
        ({"webhook_url": "http://127.0.0.1/hook"}, "needs `webhook_secret`"),
    ],
)
def test_a_policy_that_cannot_be_meant_is_refused(settings, cause):
    with pytest.raises(ValidationError, match=cause):
        Settings(**settings)
