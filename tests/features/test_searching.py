"""The one search: what finds a mail, and that the index finds just what reading every mail does."""

import hashlib
from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st

from made_up import copy, mail, note, words
from mailflock.detector import Detector
from mailflock.engine.ids import stored_id
from mailflock.features.privacy.erasure import erase_address
from mailflock.features.search import searching, segments
from mailflock.features.search.searching import Search, search
from mailflock.reading.envelope import Envelope
from mailflock.settings.loading import Settings
from mailflock.store import sort_keys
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


def test_without_text_only_whole_addresses_and_ids_are_found(open_detector):
    detector = open_detector(keep_text=False)
    detector.submit(WANTED, ENVELOPE)
    finding = [each for each in FINDING if found(detector, Search(each))]
    assert finding == [FINDING[2], *FINDING[12:17], FINDING[-1]]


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


@pytest.fixture(scope="module")
def with_one_mail():
    with Detector(Settings(store="memory")) as detector:
        detector.submit(WANTED, ENVELOPE)
        yield detector


@given(st.text(st.sampled_from("a.@<>:/-_ #%*款\0ß") | st.characters(), max_size=30))
def test_any_text_gets_a_result(with_one_mail, text):
    assert len(found(with_one_mail, Search(text, text, text))) <= 1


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
