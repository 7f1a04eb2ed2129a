"""Verdicts last, all else has a bound, and privacy settings reach what is stored."""

import pytest

from made_up import copy, note
from mailflock.engine.ids import stored_id
from mailflock.errors import InputError
from mailflock.features.alerts.alerts import ALERTS
from mailflock.features.audit.trail import trail
from mailflock.features.corrections.corrections import confirm, withdraw
from mailflock.features.corrections.merging import merge
from mailflock.features.evidence.finding import by_id
from mailflock.features.evidence.reports import file_report
from mailflock.features.incidents.held_mail import HELD
from mailflock.features.upkeep import BOUNDED
from mailflock.features.verdicts import verdicts
from mailflock.reading.envelope import Envelope
from mailflock.store import sort_keys
from servers import run
from windows import OPERATOR, check_invariants


def judged(detector, raws, action="reject"):
    batch = stored_id([detector.submit(raw) for raw in raws][-1].batch_id)
    stream = detector.stream("default")
    verdicts.give(stream, batch, verdicts.new_verdict(action, OPERATOR, None, stream.now), OPERATOR)
    return batch


def test_a_verdict_holds_its_campaign_however_many_are_merged_into_it(open_detector):
    detector = open_detector(window_size=50)
    batch = judged(detector, [copy(0, number) for number in range(3)])
    for template in range(1, 70):
        merge(
            detector.stream("default"),
            stored_id(detector.submit(copy(template, 0)).batch_id),
            batch,
            OPERATOR,
        )
    assert [detector.submit(copy(template, 9)).action for template in (0, 1, 69)] == ["reject"] * 3


def test_a_verdict_reaches_the_same_bytes_of_a_mail_without_a_body(open_detector):
    detector, raw = open_detector(), b"From: a@example.org\nMessage-ID: <1@example.org>\n\n"
    judged(detector, [raw])
    assert [detector.submit(each).action for each in (raw, raw.replace(b"a@", b"b@"))] == ["reject", "tag"]


def test_undo_lifts_no_verdict_whose_audit_entry_has_expired(open_detector, pass_time):
    detector = open_detector(record_age="1d")
    batch = judged(detector, [copy(1, 0)])
    pass_time(detector.stream("default"), 86401)
    detector.sweep()
    with pytest.raises(InputError, match="nothing to undo"):
        verdicts.undo(detector.stream("default"), batch, OPERATOR)
    assert detector.submit(copy(1, 1)).action == "reject"


@pytest.mark.parametrize("other", [{"action": "allow"}, {"action": "reject", "expires_in": "1h"}])
def test_a_merge_that_ends_a_verdict_says_so_first_and_in_the_trail(service, other):
    batches = [service.submit(copy(template, 0))["batch_id"] for template in range(4)]
    for batch, verdict in zip(batches, [{"action": "reject"}, other] * 2, strict=True):
        service.put(f"/v1/batches/{batch}/verdict", json=verdict)
    preview = service.post(f"/v1/batches/{batches[0]}/merge/preview", json={"into": batches[1]}).json()
    assert "ends the verdict reject." in preview["warning"]
    assert (
        'name="keep_verdict" value="merged" required'
        in service.get(f"/batches/{batches[0]}/merge?into={batches[1]}").text
    )
    refused = run("merge", *batches[:2], url=service.base_url)
    assert (refused.returncode, "nothing was merged" in refused.stderr) == (1, True)
    assert service.read(f"/v1/batches/{batches[0]}")["batch_id"] == batches[0]
    done = run("merge", *batches[:2], "--keep-verdict", "into", url=service.base_url)
    assert (done.returncode, preview["warning"] in done.stderr) == (0, True)
    (entry,) = [each for each in service.read("/v1/audit")["items"] if each["event"] == "replaced"]
    assert (entry["before"]["action"], entry["after"]["action"]) == ("reject", other["action"])
    kept = service.post(
        f"/v1/batches/{batches[2]}/merge", json={"into": batches[3], "keep_verdict": "merged"}
    ).json()
    assert (kept["verdict"]["action"], kept["verdict"]["expires_at"]) == ("reject", None)


def test_an_expired_verdict_that_a_merge_replaces_before_the_sweep_is_in_the_trail(open_detector, pass_time):
    detector = open_detector()
    stream, source = detector.stream("default"), judged(detector, [copy(1, 0)])
    target = stored_id(detector.submit(copy(2, 0)).batch_id)
    verdicts.give(stream, target, verdicts.new_verdict("hold", OPERATOR, 60, stream.now), OPERATOR)
    pass_time(stream, 61)
    merge(stream, source, target, OPERATOR)
    (entry,) = [each for each in trail(stream, [target], 10).items if each.event == "inherited"]
    assert (entry.before.action, entry.after.action) == ("hold", "reject")


def test_a_batch_is_let_go_with_its_last_correction(open_detector):
    detector = open_detector(window_size=2)
    stream, batch = (
        detector.stream("default"),
        stored_id([detector.submit(copy(1, at)) for at in range(2)][-1].batch_id),
    )
    keys = [confirm(stream, batch, OPERATOR) for _ in range(2)]
    for number in range(2):
        detector.submit(note(number))
    for key in keys:
        assert stream.batches([batch])
        withdraw(stream, key, OPERATOR)
    assert stream.batches([batch]) == []
    check_invariants(stream, [])


def test_a_held_flood_keeps_its_latest_records_and_its_verdict(open_detector):
    detector = open_detector(window_size=10, max_records=100, alert_recipients=1)
    stream = detector.stream("default")
    judged(detector, [copy(1, 0)], "hold")
    for number in range(450):
        assert (
            detector.submit(copy(1, number), Envelope(queue_id=f"Q{number}", user=f"u{number}")).action
            == "hold"
        )
    detector.sweep()
    assert [each.queue_id for _, each in HELD.scan(stream)] == [f"Q{number}" for number in range(350, 450)]
    assert max(kind.count(stream) for kind in BOUNDED) == 100


def test_rules_stop_giving_verdicts_when_there_are_too_many_and_go_on_holding(open_detector):
    detector = open_detector(
        max_records=100, rules=[{"name": "f", "action": "hold", "min_flagged": 1, "verdict_for": "1d"}]
    )
    for template in range(14):
        assert [detector.submit(copy(template, at), Envelope(spam=True)) for at in range(2)][
            -1
        ].action == "hold"
        detector.sweep()
    assert len(verdicts.with_verdicts(detector.stream("default"), 50, None).items) == 10


def everything_in(window):
    entries = window.page(b"", b"\xff", 10_000)
    members = window.mails(sort_keys.ids_of([each for each in entries if each[:1] == sort_keys.ARRIVALS]))
    records = window.records([each[1:] for each in entries if each[:1] == sort_keys.RECORDS])
    pins = [each[-8:] for each in entries if each.startswith(b"rpin:")]
    return repr((members, records, window.batches([*pins, *(each.batch_id for each in members)])))


@pytest.mark.parametrize("setting", ["keep_text", "keep_excerpts"])
def test_turning_text_off_reaches_what_is_stored_and_keeps_the_verdict(open_detector, setting):
    detector = open_detector(alert_recipients=1)
    stream, headers = (
        detector.stream("default"),
        {"Subject": "Secret subject", "From": "Secret <a@secret.example>"},
    )
    batch = judged(detector, [copy(1, number, **headers) for number in range(3)], "hold")
    envelope = Envelope(
        queue_id="Q1", user="secret", mail_from="secret@x.example", recipients=("secret@y.example",)
    )
    held = detector.submit(copy(1, 3, **headers), envelope)
    file_report(stream, by_id(stream, stored_id(held.mail_id)), "spam", "secret@y.example", detector.settings)
    confirm(stream, batch, OPERATOR)
    detector.sweep()
    assert "Dear " in everything_in(stream.window)

    stricter = open_detector(**{setting: False})
    stricter.sweep()
    kept = everything_in(stream.window)
    assert ("Dear " in kept, "secret" in kept.lower()) == (False, setting == "keep_excerpts")
    check_invariants(stream, [])
    assert stricter.submit(copy(1, 4, **headers)).action == "hold"


def test_a_shorter_record_age_reaches_what_is_stored(open_detector, pass_time):
    detector = open_detector(alert_recipients=1)
    judged(detector, [copy(1, 0)], "hold")
    detector.submit(copy(1, 1), Envelope(queue_id="Q1", user="a"))
    detector.sweep()
    stream = detector.stream("default")
    assert (ALERTS.count(stream), HELD.count(stream)) == (1, 1)
    stricter = open_detector(record_age="1d")
    pass_time(stricter.stream("default"), 86401)
    stricter.sweep()
    assert (ALERTS.count(stream), HELD.count(stream), detector.submit(copy(1, 2)).action) == (0, 0, "hold")
