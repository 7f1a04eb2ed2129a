"""The one search: what finds a mail, and that the index finds just what reading every mail does."""

import hashlib
import math
from datetime import UTC, datetime
from email import message_from_bytes
from email.policy import default
from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st

from made_up import copy, mail, note, words
from mailflock.detector import Detector
from mailflock.engine.ids import stored_id
from mailflock.errors import InputError
from mailflock.features.common_blocks import blocks
from mailflock.features.privacy.erasure import erase_address
from mailflock.features.search import candidates, searching, segments
from mailflock.features.search.period import Period, period_typed
from mailflock.features.search.searching import Search, search
from mailflock.reading.envelope import Envelope
from mailflock.settings.loading import Settings
from mailflock.store import sort_keys
from mailflock.store.interface import pack
from mailflock.store.queries import batch_named
from mailflock.store.submission import Submission
from servers import run
from windows import OPERATOR

WANTED = mail(
    "See https://deep.sub.lure.example/path for more.",
    attachment=b"the file",
    From='"Zoë Parcel-Desk" <first.last@mail.sender.example>',
    Subject=f"{'Filler ' * 20}Überfällig 请尽快付款 v2.5",
).replace(b"MIME-Version", b"Message-ID: <id.1@host.example> (added by a relay)\nMIME-Version", 1)
ENVELOPE = Envelope(
    recipients=("To+tag@rcpt.example",), user="j_desk", client_address="2001:db8::7", queue_id="4Q1"
)
FINDING = [
    *(
        "zoë parcel",
        "first.last",
        "First.Last@mail.sender.example",
        "sender.example",
        "ÜBERFÄLLIG",
        "付款",
        "款",
    ),
    *(
        "filler überf",
        "lure[.]example",
        "hxxps://www.lure.example/x",
        "lure",
        "to@rcpt.example",
        "to+tag@rcpt.example",
    ),
    *(
        "j_desk",
        "2001:db8::7",
        "4Q1:",
        "<id.1@host.example>",
        "v2.5",
        hashlib.sha256(b"the file").hexdigest().upper(),
    ),
]


@pytest.fixture(autouse=True)
def _small_segments(monkeypatch):
    for name, value in {"_SETTLED_SECONDS": 0, "_LEAST_STEP": 3, "_STEP": 7, "_MOST_TERMS": 300}.items():
        monkeypatch.setattr(segments, name, value)


def found(detector, wanted, limit=50):
    ids, cursor = [], None
    while True:
        page = search([detector.stream("default")], wanted, limit, cursor)
        ids += [f"default-{each.id.hex()}" for _, each in page.mails]
        if not (cursor := page.cursor):
            return ids


@pytest.mark.parametrize("is_indexed", [False, True])
def test_a_mail_is_found_by_what_people_remember_until_it_is_erased(open_detector, is_indexed):
    detector = open_detector()
    mail_id = detector.submit(WANTED, ENVELOPE).mail_id
    for number in range(40):
        detector.submit(note(number))
    if is_indexed:
        detector.sweep()
        assert len(segments.Index(detector.stream("default")).segments) > 1
    searches = [
        *map(Search, [*FINDING, mail_id]),
        Search(link_domain="lure.example"),
        Search(recipient="to@rcpt.example"),
    ]
    assert [each for each in searches if found(detector, each) != [mail_id]] == []
    missing = [
        Search("zoë nobody"),
        Search("!?"),
        Search(link_domain="sender.example"),
        Search("first@rcpt.example"),
    ]
    assert [found(detector, each) for each in missing] == [[]] * 4
    erase_address(detector.stream("default"), "to+tag@rcpt.example", OPERATOR)
    assert [each for each in searches if found(detector, each)] == []


def test_without_text_only_whole_addresses_link_domains_and_ids_are_found(open_detector):
    detector = open_detector(keep_text=False)
    detector.submit(WANTED, ENVELOPE)
    finding = [each for each in FINDING if found(detector, Search(each))]
    assert finding == [FINDING[2], *FINDING[8:10], *FINDING[12:17], FINDING[-1]]


def test_pages_and_counts_are_right_while_the_window_turns_over(open_detector, monkeypatch):
    monkeypatch.setattr(searching, "_STEP", 4)
    detector, sent = open_detector(window_size=60), []
    stream = detector.stream("default")
    for number in range(150):
        sent.append(detector.submit(copy(number % 3, number)))
        if number % 20 == 0:
            detector.sweep()
    wanted, text = [each.mail_id for each in sent[:-61:-3]], words("subject 2", 4)
    assert found(detector, Search(text), limit=7) == wanted
    assert search([stream], Search(text), 5, None)[2:4] == (20, True)
    batch = batch_named(stream, stored_id(sent[-1].batch_id))
    monkeypatch.setattr(searching, "_MOST_READ", 8)
    monkeypatch.setattr(candidates, "_SMALL_BATCH", 8)
    assert found(detector, Search(text.split()[0], batch=batch), limit=3) == wanted
    monkeypatch.setattr(searching, "_MOST_READ_FOR_START", 4)
    assert len(search([stream], Search(text[:-1]), 50, None).mails) < len(wanted)
    assert found(detector, Search(text[:-1])) == wanted
    assert sum(each.mails for each in segments.Index(stream).segments) < 100


def test_a_mail_that_is_stored_late_is_found(open_detector, monkeypatch):
    detector = open_detector()
    late = detector.admission.read_whole(Submission(WANTED), detector.stream("default"))
    for number in range(10):
        detector.submit(note(number))
    detector.sweep()
    monkeypatch.setattr(sort_keys, "LATE_SECONDS", 0)
    (outcome,) = detector.admission.admit([late])
    assert found(detector, Search("zoë")) == [outcome.mail_id]


def attached(content, name, kind):
    message = message_from_bytes(mail(words("cover", 30)), policy=default)
    message.add_attachment(content, *kind.split("/"), filename=name)
    return message.as_bytes()


TEXT, LURE = words("body", 40), "https://www.lure.example/x"
MANY = " ".join(f"https://site{number}.example/" for number in range(60))
LINKING = {
    "signature": mail(f"{TEXT}\n-- \nAnn {LURE}"),
    "quote": mail(f"{TEXT}\n\n> {LURE}"),
    "quoted page": mail(TEXT, html=f"<p>{TEXT}<blockquote type=cite><a href='{LURE}'>x</a></blockquote>"),
    "plain part": mail(LURE, html=f"<p>{TEXT}"),
    "below a gap": mail(TEXT, html=f"<p>{TEXT}{'<br>' * 200}<a href='{LURE}'>x</a> {TEXT}"),
    "far down": mail(f"{TEXT}\n" * 600 + LURE),
    "after many": mail(f"{MANY} {LURE}"),
    "upper case": mail(LURE.upper()),
    "comma": mail("See http://lure.example, please"),
    "no scheme": mail("Type lure.example/offer into your browser"),
    "no space": mail("请看http://lure.example。谢谢"),
    "disguised": mail(TEXT, html="<a href='http:\\\\bank.example@l&#117;r%65.exam\tple:80'>x</a>"),
    "wrapped": mail("https://gate.example/?url=https%3A%2F%2Flure.example%2F%3Fto%3Dhttps%3A%2F%2Fb.example"),
    "file": attached(f"{MANY} {LURE}".encode(), "a.txt", "text/plain"),
    "page": attached(
        "".join(f"<a href={each}>x</a> " for each in [*MANY.split(), LURE]).encode(), "a.html", "text/html"
    ),
    "mail": attached(mail(f"{TEXT}\n-- \n{LURE}"), "a.eml", "application/octet-stream"),
}


@pytest.mark.parametrize("settings", [{}, {"keep_excerpts": False}, {"keep_text": False}])
def test_every_link_that_a_reader_could_follow_finds_its_mail(settings):
    with Detector(Settings(store="memory", **settings)) as detector:
        ids = {name: detector.submit(raw).mail_id for name, raw in LINKING.items()}
        for wanted in (Search(link_domain="lure.example"), Search("www.Lure.example/a/index.php?x=1")):
            hits = found(detector, wanted)
            assert [name for name, each in ids.items() if each not in hits] == []
        stored = detector.stream("default").mails(list(map(stored_id, ids.values())))
        assert ("lure.example" in repr(stored)) == (not settings)


def test_a_link_in_a_common_block_is_found_and_each_domain_is_stored_once(open_detector):
    detector = open_detector()
    footer, stream = f"{words('footer', 20)} {LURE}", detector.stream("default")
    blocks.add(stream, blocks.block_typed("text", footer), OPERATOR, keep_text=True)
    ids = [
        detector.submit(mail(f"{words(at, 30)}\n\n{footer}", From=f"a@{at}.example")).mail_id
        for at in range(30)
    ]
    assert len(stream.mails([stored_id(ids[-1])])[0].blocks) == 1
    assert found(detector, Search(link_domain="lure.example")) == ids[::-1]
    assert pack(*stream.mails([stored_id(ids[-1])])).count(b"lure.example") == 1


@pytest.mark.parametrize("written", ["bücher.example", "xn--bcher-kva.example", "BÜ\xadcher。example"])
def test_an_international_domain_is_found_in_either_form(written):
    with Detector(Settings(store="memory")) as detector:
        envelope = Envelope(recipients=("ann@xn--mnchen-3ya.example",))
        mail_id = detector.submit(mail(TEXT, html=f"<a href='http://{written}/'>x</a>"), envelope).mail_id
        for typed in ("bücher.example", "http://xn--bcher-kva.example/", "ann@münchen.example"):
            assert found(detector, Search(typed)) == [mail_id]


@pytest.mark.parametrize("keep_text", [True, False])
def test_any_recipient_finds_its_mail_also_one_that_only_to_names(open_detector, keep_text):
    detector, odd = (
        open_detector(keep_text=keep_text),
        ("o'brien@x.example", "r&d@x.example", '"a b"@x.example'),
    )
    detector.submit(note(1), Envelope(recipients=("brien@x.example", "d@x.example")))
    mail_id = detector.submit(note(2, To="Sales <sales@y.example>"), Envelope(recipients=odd)).mail_id
    for each in (*odd, "Sales@y.example"):
        assert found(detector, Search(each)) == found(detector, Search(recipient=f"<{each}>")) == [mail_id]
    assert erase_address(detector.stream("default"), "sales@y.example", OPERATOR)
    assert found(detector, Search(odd[0])) == []


@pytest.mark.parametrize("subject", ["Lunch@noon today", "Sale @ the shop", "@ann said hi", "Win@4821 now"])
def test_a_subject_with_an_at_sign_finds_its_mail(subject):
    with Detector(Settings(store="memory")) as detector:
        mail_id = detector.submit(note(1, Subject=subject)).mail_id
        assert found(detector, Search(subject)) == [mail_id]


def test_a_period_goes_by_when_mail_was_received_and_skips_what_the_index_rules_out(open_detector):
    detector = open_detector()
    days = [*range(1, 21), 2]
    ids = [
        detector.submit(
            note(at, Subject="Hello"), received_at=datetime(2020, 3, day, 23, 59, tzinfo=UTC)
        ).mail_id
        for at, day in enumerate(days)
    ]
    period = period_typed("2020-03-02", "2020-03-03", 0)
    for _ in ("before the index has them", "and after"):
        for text in ("", "hello"):
            assert found(detector, Search(text, period=period), limit=2) == [ids[20], ids[2], ids[1]]
        detector.sweep()
    index = segments.Index(stream := detector.stream("default"))
    assert (
        len(segments.Hits(index, [], Period(until=1)))
        == len(segments.Hits(index, [], Period(stream.now + 9)))
        == 0
    )


@pytest.mark.parametrize(
    ("since", "until", "period"),
    [
        ("1970-01-02", "1970-01-02", (86400, 172800)),
        (" 1970-01-01 1:00 UTC", "1970-01-01T01:00", (3600, 3660)),
        ("1970-01-01T02:00:00+01:00", "1970-01-01 01:00:05z", (3600, 3606)),
        ("0001-01-01", "9999-12-31", (0, math.inf)),
        ("2 hours ago", "30m", (2800, 8200)),
    ],
)
def test_a_period_is_read_as_people_type_it(since, until, period):
    assert period_typed(since, until, 10_000) == period


@pytest.mark.parametrize("typed", [("2", ""), ("02.03.2026", ""), ("2026-02-30", ""), ("1h", "2h")])
def test_a_period_that_cannot_be_meant_is_refused(typed):
    with pytest.raises(InputError, match=r"is not a time|ends before it starts"):
        period_typed(*typed, 10_000)


@pytest.fixture(scope="module")
def with_one_mail():
    with Detector(Settings(store="memory")) as detector:
        detector.submit(WANTED, ENVELOPE)
        yield detector


@given(st.text(st.sampled_from("a.@<>:/-_ #%*款\0ß") | st.characters(), max_size=30))
def test_any_text_gets_a_result(with_one_mail, text):
    assert len(found(with_one_mail, Search(text, text, text, sender=text))) <= 1


def test_the_api_and_the_command_search_all_streams_and_count(shared_service):
    service = shared_service(streams="default,outbound")
    for number, stream in zip(count(), ["default", "outbound"] * 3):
        service.submit(copy(1, number, Subject="Spring sale"), stream=stream)
    page = service.read("/v1/mails", q="sale", limit=4)
    assert ([each["stream"] for each in page["items"]], page["total"]) == (["outbound", "default"] * 2, 6)
    assert len(service.read("/v1/mails", q="sale", cursor=page["next_cursor"])["items"]) == 2
    assert service.read("/v1/mails", q="sale", stream="default")["total"] == 3
    for text, said in (("", "say what to search for"), ("x" * 10_000, "at most 1,000 characters")):
        assert said in service.get("/v1/mails", params={"q": text}).json()["detail"]
    done = run("search", "spring", "sale", "--limit", 2, url=service.base_url)
    assert (done.stdout.count("Spring sale"), done.stderr) == (2, "The latest 2 of 6.\n")


def test_a_queue_id_with_four_digits_in_it_finds_no_subject_with_a_code(service):
    wanted = service.submit(copy(1, 1), queue_id="4dhk1234zBz5vLb")
    service.submit(copy(2, 1, Subject="Your code is 9876"))
    found = service.read("/v1/mails", q="4dhk1234zBz5vLb")["items"]
    assert [each["mail_id"] for each in found] == [wanted["mail_id"]]
