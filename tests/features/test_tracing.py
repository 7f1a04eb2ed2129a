"""What happened to someone's mail, in plain words."""

import pytest
from msgspec.structs import replace

from made_up import copy, note
from mailflock.engine.ids import stored_id
from mailflock.features.incidents.held_mail import HELD, settle
from mailflock.features.incidents.recall import Recalled, note_recalled
from mailflock.features.incidents.strays import list_found
from mailflock.features.privacy.erasure import erase_address
from mailflock.features.search import candidates, searching
from mailflock.features.search.period import Period
from mailflock.features.search.searching import Search
from mailflock.features.search.tracing import trace
from mailflock.features.verdicts.verdicts import lift
from mailflock.reading.envelope import Envelope
from mailflock.store.submission import Submission
from servers import run
from windows import OPERATOR, give

ANN = "ann@site.example"
HELD_FOR = "It was held, because it is like other mail that had been judged unwanted."


def send(detector, raw, queue_id, recipients=(ANN,), **envelope):
    return detector.submit(raw, Envelope(recipients=recipients, queue_id=queue_id, server="mx1", **envelope))


def judged(detector, template, action):
    batch = [detector.submit(copy(template, number)) for number in range(100, 103)][-1].batch_id
    give(detector, batch, action)
    return batch


def stories(detector, limit=50, **wanted):
    found, cursor = [], None
    while True:
        page = trace([detector.stream("default")], Search(**wanted), limit, cursor)
        found += [(each.fated.member.queue_id, each.story) for each in page.items]
        if not (cursor := page.cursor):
            return found


def settled(detector, queue_id, outcome):
    stream = detector.stream("default")
    keys = [key for key, held in HELD.scan(stream) if held.queue_id == queue_id]
    stream.transact(lambda tx: settle(tx, keys, outcome, OPERATOR))


def test_each_fate_is_told_with_its_reason(open_detector):
    detector = open_detector()
    send(detector, note(1), "PASSED")
    send(detector, note(2), "FLAGGED", spam=True)
    send(detector, note(3), "OTHERS", ["bob@site.example"])
    first = send(detector, copy(1, 0), "RECALLED")
    batch = judged(detector, 1, "hold")
    moved = Recalled(stored_id(first.mail_id), "ann", "guid", "INBOX", "Junk", 1e10)
    detector.stream("default").transact(lambda tx: note_recalled(tx, stored_id(batch), [moved], OPERATOR))
    for number, queue_id in enumerate(["held", "released", "deleted", "gone"], 1):
        send(detector, copy(1, number), queue_id)
        settled(detector, queue_id * (queue_id != "held"), queue_id)
    for template, action in enumerate(["defer", "reject"], 2):
        judged(detector, template, action)
        send(detector, copy(template, 1), action)

    told = dict(stories(detector, recipient=ANN))
    assert list(told) == [
        "reject",
        "defer",
        "gone",
        "deleted",
        "released",
        "held",
        "RECALLED",
        "FLAGGED",
        "PASSED",
    ]
    assert told["PASSED"] == "It was let through."
    assert told["FLAGGED"].endswith("so it may be in Junk.")
    assert told["RECALLED"].endswith("moved to the Junk folder of ann.")
    assert told["held"] == f"{HELD_FOR} It is still in the hold queue."
    assert told["released"] == f"{HELD_FOR} It has since been released."
    assert ("deleted from" in told["deleted"], "in some other way" in told["gone"]) == (True, True)
    assert ("told to try again" in told["defer"], "will not try again" in told["reject"]) == (True, True)
    lift(detector.stream("default"), stored_id(batch), OPERATOR)
    assert dict(stories(detector, recipient=ANN))["held"].endswith("Mail like it is no longer stopped.")


@pytest.mark.parametrize("keep_text", [True, False])
def test_held_mail_is_traced_after_it_has_left_the_window_until_it_is_erased(
    open_detector, monkeypatch, keep_text
):
    monkeypatch.setattr(searching, "_STEP", 2)
    monkeypatch.setattr(candidates, "_STEP", 2)
    detector = open_detector(window_size=6, keep_text=keep_text)
    stream, many = detector.stream("default"), [f"user{number}@site.example" for number in range(60)]
    send(detector, note(1), "PASSED")
    judged(detector, 1, "hold")
    times = []
    for number in range(8):
        send(
            detector,
            copy(1, number, To="team@site.example", From="a@shop.example"),
            f"Q{number}",
            [*many, ANN],
        )
        times.append(stream.now)
    settled(detector, "Q0", "released")
    for number in range(2, 5):
        detector.submit(note(number))
    detector.sweep()

    every = [f"Q{number}" for number in range(8)][::-1]
    for wanted in ({"recipient": ANN}, {"recipient": "team@site.example"}, {"sender": "A@shop.example"}):
        assert [queue_id for queue_id, _ in stories(detector, limit=3, **wanted)] == every
    assert stories(detector, recipient=ANN)[-1][1].endswith("since been released.")
    assert [each.is_in_window for each in trace([stream], Search(recipient=ANN), 50, None).items] == [
        True
    ] * 3 + [False] * 5
    assert list(dict(stories(detector, recipient=ANN, period=Period(until=times[1])))) == ["Q1", "Q0"]
    assert list(dict(stories(detector, recipient=ANN, period=Period(times[1])))) == every[:6]
    assert stories(detector, sender=ANN) == stories(detector, recipient="a@shop.example") == []
    erase_address(stream, ANN, OPERATOR)
    assert stories(detector, recipient=ANN) == []


def test_mail_that_an_agent_found_in_the_hold_queue_is_traced_though_it_is_in_no_window(open_detector):
    detector = open_detector()
    stream = detector.stream("default")
    send(detector, note(1), "BEFORE")
    envelope = Envelope(recipients=(ANN,), queue_id="STRAY", server="mx1")
    found = detector.admission.try_out(detector.admission.read(Submission(note(2), envelope), stream)).member
    send(detector, note(3), "AFTER")
    list_found(stream, replace(found, action="hold"))
    told = dict(stories(detector, limit=1, recipient=ANN))
    assert (list(told), "still in the hold queue" in told["STRAY"]) == (["AFTER", "STRAY", "BEFORE"], True)


def test_a_rule_is_named_and_a_sender_is_found_by_a_word_of_its_domain(open_detector):
    detector = open_detector(rules=[{"name": "bulk", "action": "hold", "min_size": 3}])
    for number in range(5):
        send(detector, copy(1, number, From="a@green-parcel.example"), f"Q{number}")
    assert stories(detector, sender="Parcel")[0][1].startswith("It was held, because the site's rule “bulk”")


def test_the_command_traces_by_recipient_sender_and_time_and_says_what_it_cannot_know(service):
    service.submit(
        note(1, From="Shop <news@mail.shop.example>", Subject="Sale\x1b[2J"), recipients=ANN, queue_id="4Q1"
    )

    def traced(*options):
        return run("trace", *options, url=service.base_url)

    done = traced("--recipient", ANN, "--sender", "shop.example", "--since", "1h")
    assert f"to {ANN}; queue id 4Q1\n  It was let through.\n" in done.stdout, done.stderr
    assert "\x1b" not in done.stdout
    earlier = traced("--recipient", ANN, "--until", "1h")
    assert (earlier.stdout, "knows only the mail that was held" in earlier.stderr) == ("", True)
    assert "'yesterday' is not a time" in traced("--sender", "shop", "--since", "yesterday").stderr
    assert "say whose mail" in service.get("/v1/trace").json()["detail"]
