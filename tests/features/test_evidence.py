"""Findings, traps and reports, and the rules that act on them."""

import email.policy
import tomllib
from concurrent.futures import ThreadPoolExecutor
from email.message import EmailMessage
from pathlib import Path

import pytest

from attached import with_file
from made_up import copy, mail, note, words
from mailflock.engine.ids import stored_id
from mailflock.features.audit import trail as audit
from mailflock.features.corrections.merging import merge
from mailflock.features.corrections.splitting import Wanted, split
from mailflock.features.evidence.finding import by_id
from mailflock.features.evidence.reports import REPORTS, file_report
from mailflock.features.privacy.erasure import erase_address, erase_mail
from mailflock.features.verdicts import verdicts
from mailflock.reading.envelope import Envelope
from mailflock.store.queries import batch_named
from servers import run, wait_for
from windows import OPERATOR

RECOMMENDED = Path(__file__).parents[2] / "deploy/rules.toml"
ACTING = [each | {"observe": False} for each in tomllib.loads(RECOMMENDED.read_text())["rules"]]
TWO_REPORTS = {"name": "users", "action": "hold", "min_spam_reports": 2, "verdict_for": "1h"}
TRAP = Envelope(recipients=("Old@Trap.example",), spam=True)


def report(detector, found, reporter, kind="spam"):
    stream = detector.stream("default")
    about = by_id(stream, stored_id(found.mail_id))
    return file_report(stream, about, kind, reporter, detector.settings).outcome


def evidence(detector, batch_id):
    return batch_named(detector.stream("default"), stored_id(batch_id)).batch.evidence[:4]


def reported_campaign(detector):
    sent = [detector.submit(copy(1, number)) for number in range(3)]
    assert [report(detector, each, f"user{at}") for at, each in enumerate(sent[:2])] == ["counted"] * 2
    return sent[0].batch_id


def test_each_mail_and_each_reporter_counts_once(open_detector):
    detector = open_detector(trap_addresses="@trap.example")
    first, _ = (detector.submit(copy(1, 0), TRAP, idempotency_key="once") for _ in range(2))
    second = detector.submit(copy(1, 1, To="old@trap.example"), Envelope(spam=False))
    outcomes = [report(detector, each, "user") for each in (first, second)]
    assert (outcomes, evidence(detector, first.batch_id)) == (["counted", "repeated"], (1, 1, 1, 0))
    report(detector, second, "user", "ham")
    assert evidence(detector, first.batch_id) == (1, 1, 0, 1)


def test_a_weak_match_says_nothing_of_its_batch(open_detector):
    detector = open_detector(margin=100)
    first, weak = (detector.submit(copy(1, number), Envelope(spam=True)) for number in range(2))
    assert (report(detector, weak, "user"), evidence(detector, first.batch_id)) == ("weak", (1, 0, 0, 0))


def test_evidence_moves_with_splits_and_merges_and_a_reporter_still_counts_once(open_detector):
    detector = open_detector()
    stream = detector.stream("default")
    one = [detector.submit(copy(1, number), Envelope(spam=number < 2)) for number in range(4)]
    other = detector.submit(copy(2, 0), Envelope(spam=True))
    for number in range(120):
        report(detector, one[number % 4], f"user{number}")
    report(detector, other, "user1", "ham")
    made = split(
        stream, Wanted(stored_id(one[0].batch_id), [stored_id(one[0].mail_id)]), OPERATOR
    ).other_batch_id
    assert (batch_named(stream, made).batch.evidence[:4], evidence(detector, one[0].batch_id)) == (
        (1, 0, 30, 0),
        (1, 0, 90, 0),
    )
    merge(stream, stored_id(one[0].batch_id), stored_id(other.batch_id), OPERATOR)
    assert evidence(detector, other.batch_id) == (2, 0, 89, 1)
    assert report(detector, one[2], "user2") == "repeated"


def test_erasure_takes_the_reports_of_an_address_and_on_a_mail(open_detector):
    detector = open_detector()
    stream, sent = detector.stream("default"), [detector.submit(copy(1, number)) for number in range(3)]
    for number, each in enumerate(sent):
        report(detector, each, f"user{number}@example.org")
    erase_address(stream, "user0@example.org", OPERATOR)
    erase_mail(stream, stored_id(sent[1].mail_id), OPERATOR)
    assert [each.reporter for _, each in REPORTS.scan(stream)] == ["user2@example.org"]
    assert evidence(detector, sent[0].batch_id)[2] == 1


def test_a_rule_gives_one_verdict_that_outlasts_the_window_and_says_why(open_detector):
    detector, other_worker = (open_detector(rules=[TWO_REPORTS], window_size=5) for _ in range(2))
    batch = reported_campaign(detector)
    first = other_worker.submit(copy(1, 3))
    for number in range(6):
        detector.submit(note(number))
    later = detector.submit(copy(1, 4))
    assert [(each.action, each.reason, bool(each.alert_id)) for each in (first, later)] == [
        ("hold", "rule:users", True),
        ("hold", "verdict", False),
    ]
    (entry,) = audit.trail(detector.stream("default"), [stored_id(batch)], 10, None).items
    assert (entry.by, entry.note) == ("rule users", "4 mails: 2 reported as spam")
    assert entry.after.expires == pytest.approx(entry.time + 3600, abs=60)
    assert report(detector, first, "late") == "counted"


@pytest.mark.parametrize("action", ["allow", "tag", None])
def test_a_person_always_wins(open_detector, action):
    detector = open_detector(rules=[TWO_REPORTS])
    stream, batch = detector.stream("default"), stored_id(reported_campaign(detector))
    assert detector.submit(copy(1, 3)).action == "hold"
    if action:
        verdicts.give(stream, batch, verdicts.new_verdict(action, OPERATOR, None, stream.now), OPERATOR)
    else:
        verdicts.lift(stream, batch, OPERATOR)
    assert [detector.submit(copy(1, number)).action for number in (4, 5)] == [action or "tag"] * 2


def test_a_harsher_rule_replaces_a_rules_verdict_and_an_empty_envelope_sender_frees_nothing(open_detector):
    harsher = TWO_REPORTS | {"name": "many", "action": "reject", "min_spam_reports": 3}
    detector = open_detector(rules=[TWO_REPORTS, harsher])
    reported_campaign(detector)
    report(detector, detector.submit(copy(1, 3)), "third")
    assert [detector.submit(copy(1, number)).action for number in (4, 5)] == ["reject"] * 2
    assert detector.submit(copy(1, 6), Envelope(mail_from="")).action == "reject"


def test_the_recommended_rules_hold_no_newsletter_for_a_foe_two_slips_and_imitations_at_a_trap(open_detector):
    detector = open_detector(rules=ACTING, trap_addresses="old@trap.example")
    real = [detector.submit(copy(1, number)) for number in range(5)]
    for each in real:
        report(detector, each, "foe")
    for number in range(2):
        report(detector, real[number], f"careless{number}")
    for number in range(5, 45):
        assert detector.submit(copy(1, -number), TRAP).batch_id == real[0].batch_id
        real += [detector.submit(copy(1, number))] if number % 10 == 0 else []
    assert {each.action for each in real} == {"tag"}


def test_nor_for_imitations_that_are_flagged_in_one_mailbox_or_under_a_traps_tags(open_detector):
    detector = open_detector(rules=ACTING, trap_addresses="old@trap.example")
    for template, name in ((1, "foe+{}@example.org"), (2, "old+{}@trap.example")):
        for number in range(10):
            last = detector.submit(
                copy(template, number), Envelope(recipients=(name.format(number),), spam=True)
            )
        assert detector.submit(copy(template, 10)).action == "tag"
    assert evidence(detector, last.batch_id)[1] == 10


def test_a_rules_verdict_goes_with_its_evidence(open_detector):
    detector = open_detector(rules=[TWO_REPORTS])
    stream, settings = detector.stream("default"), detector.settings
    for template in (1, 2):
        sent = [detector.submit(copy(template, number)) for number in range(4)]
        for number in range(2):
            report(detector, sent[number], f"user{number}")
        assert detector.submit(copy(template, 4)).action == "hold"
        batch = stored_id(sent[0].batch_id)
        if template == 1:
            report(detector, sent[0], "user0", "ham")
        else:
            split(
                stream,
                Wanted(batch, [stored_id(each.mail_id) for each in sent[:2]]),
                OPERATOR,
                settings.rules,
            )
        assert batch_named(stream, batch).verdict is None


def test_a_report_on_spam_that_carries_a_real_notice_counts_against_the_spam(service):
    real = [service.submit(copy(1, number)) for number in range(3)][-1]["batch_id"]
    spam = with_file(
        copy(1, 0), "a.eml", text=words("pitch", 80), Message_ID="<s@example.com>", From="x@example.com"
    )
    unknown = service.post("/v1/reports?kind=spam&reporter=login&forward=false", content=spam).json()
    batch = service.submit(spam, recipients="alias@example.org")["batch_id"]
    known = service.post("/v1/reports?kind=spam&reporter=login", content=spam).json()
    assert (unknown["batch_id"], known["batch_id"], batch != real) == (None, batch, True)


def forwarded(raw, style):
    original = email.message_from_bytes(raw, policy=email.policy.default)
    text, lines = original.get_content(), [f"{name}: {original[name]}" for name in ("From", "Subject", "To")]
    headers = {
        "From": "user@example.org",
        "Subject": f"Fwd: {original['Subject']}",
        "Message_ID": "<f@example.org>",
    }
    if style == "attached":
        wrapper = EmailMessage()
        wrapper["From"] = headers["From"]
        wrapper.set_content("Is this real?")
        wrapper.add_attachment(original)
        return wrapper.as_bytes()
    block = "\n".join([*lines, "", text])
    if style == "quoted":
        return mail("Anfang der weitergeleiteten Nachricht:\n\n> " + block.replace("\n", "\n> "), **headers)
    page = "<p>Is this real?</p><hr>" + block.replace("\n", "<br>")
    return mail(
        f"Is this real?\n\n--- Forwarded ---\n{block}", html=page if style == "html" else None, **headers
    )


@pytest.mark.parametrize("style", ["itself", "attached", "inline", "quoted", "html"])
@pytest.mark.parametrize("has_left", [False, True])
def test_a_report_finds_its_batch_by_the_mail_or_a_forward_of_it(shared_service, style, has_left):
    service = shared_service(window_size=8)
    batch = [service.submit(copy(1, number)) for number in range(3)][-1]["batch_id"]
    service.put(f"/v1/batches/{batch}/verdict", json={"action": "hold"}).raise_for_status()
    for number in range(8 if has_left else 2):
        service.submit(copy(2, number))
    raw = copy(1, 1) if style == "itself" else forwarded(copy(1, 1), style)
    if style != "itself":
        service.submit(raw, recipients="spam@example.org")
    size = service.read(f"/v1/batches/{batch}")["size"]
    answer = service.post("/v1/reports?kind=spam&reporter=user@example.org", content=raw).json()
    assert (answer["batch_id"], answer["outcome"]) == (batch, "counted")
    assert service.read(f"/v1/batches/{batch}")["size"] == size


def test_a_bad_report_gets_a_clear_answer_and_changes_nothing(shared_service):
    tokens = {f"{role}_token": f"the-{role}-token" for role in ("submit", "report", "admin")}
    service = shared_service(**tokens)

    def post(path, role="report", **request):
        answer = service.post(path, headers={"Authorization": f"Bearer the-{role}-token"}, **request)
        return answer.status_code, answer.json()

    _, known = post("/v1/mails", "submit", content=copy(1, 1))
    by_mail, by_name = "/v1/reports?kind=spam&reporter=a", f"/v1/mails/{known['mail_id']}/reports"
    good, message_id = (
        {"kind": "spam", "reporter": "a@b.example"},
        copy(1, 1).split(b"Message-ID: ")[1].split()[0],
    )
    statuses = [
        post(by_mail, content=b"not\na mail\n")[0],
        post(by_mail.replace("spam", "junk"), content=copy(1, 1))[0],
        post(by_name, json=good | {"reporter": " "})[0],
        post(f"/v1/mails/default-{'0' * 16}/reports", json=good)[0],
        post(by_name, "submit", json=good)[0],
        post(by_mail, "submit", content=copy(1, 1))[0],
        post("/v1/mails", content=copy(1, 2))[0],
    ]
    assert statuses == [422, 422, 422, 404, 403, 403, 403]
    assert post(by_mail, content=note(1, Message_ID=message_id.decode()))[1]["batch_id"] is None
    twice = [post(by_name, json=good | {"reporter": each})[1] for each in ("a@b.example", "A+x@b.example")]
    assert [each["outcome"] for each in twice] == ["counted", "repeated"]


def test_the_recommended_rules_observe_and_a_command_shows_what_they_would_do(shared_service):
    service = shared_service(config=RECOMMENDED)
    answers = [service.submit(copy(1, number), spam=number % 3 > 0) for number in range(10)]
    service.submit(copy(2, 0))
    assert [each["reason"] for each in answers] == ["default"] * 5 + ["observed:flagged"] * 5
    for arguments in ((), (RECOMMENDED,)):
        done = run("try-rules", *arguments, url=service.base_url)
        assert (answers[0]["batch_id"] in done.stdout, done.stderr) == (
            True,
            "The rule flagged would hold 5 mails.\n",
        )


def test_workers_that_race_count_each_finding_and_give_one_verdict(serve, redis_server, tmp_path):
    (tmp_path / "rules.toml").write_text(
        '[[rules]]\nname="f"\naction="hold"\nmin_flagged=50\nverdict_for="1h"'
    )
    service = serve("--store", redis_server.url, "--workers", "3", "--config", "rules.toml", store_timeout=20)
    wait_for(lambda: service.log.count("uses the model") == 3)
    batch = service.submit(copy(1, 0))["batch_id"]
    with ThreadPoolExecutor(24) as pool:
        list(pool.map(lambda number: service.submit(copy(1, number), spam=number % 2 == 0), range(1, 301)))
    assert service.read(f"/v1/batches/{batch}")["evidence"]["flagged"] == 150
    assert (len(service.read("/v1/alerts")["items"]), len(service.read("/v1/audit")["items"])) == (1, 1)
