import struct
import tracemalloc
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from made_up import copy
from mailflock.reading.envelope import Envelope
from mailflock.server.milter.codec.packets import MAX_PACKET_BYTES, ProtocolError
from mailflock.server.milter.codec.state import Answer, Content, Conversation, MailAbort, MailEnd
from milter.mta import ABORT, END, connect, content, envelope, header, macros, offer, packet


def events_of(*pieces, **options):
    """In a form that can be compared, with any error last."""
    conversation, events = Conversation(**options), []
    try:
        for piece in pieces:
            for event in conversation.receive(piece):
                is_end = isinstance(event, MailEnd)
                events.append((event.envelope, event.own_headers.removals()) if is_end else event)
    except ProtocolError as error:
        events.append(str(error))
    return events


def ends(stream):
    return [event for event in Conversation().receive(stream) if isinstance(event, MailEnd)]


def joined(events):
    return b"".join(event.data for event in events if isinstance(event, Content))


def split(stream, cuts):
    places = sorted({0, len(stream), *(cut % (len(stream) + 1) for cut in cuts)})
    return [stream[start:end] for start, end in pairwise(places)]


SESSION = b"".join(
    [
        *(offer(), macros(b"C", server="mx"), connect(), macros(b"M", user="kim"), envelope()),
        *(content(copy(1, 1, X_Mailflock_Batch="forged")), macros(b"E", queue_id="Q1"), END, ABORT, ABORT),
        *(envelope(), header(b"Subject", b" given up"), ABORT),
        *(envelope("", ["c@example.net", "d@example.net"]), content(copy(1, 2)), END, packet(b"Q")),
    ]
)
values = st.binary(max_size=40).map(lambda value: bytes(each for each in value if each not in b"\0\r\n"))
names = st.sampled_from([b"Subject", b"to", b"X-Mailflock", b"X-Mailflock-Batch", b"x-MAILFLOCK-other"])
mails = st.tuples(st.lists(st.tuples(names, st.lists(values, min_size=1, max_size=3))), st.lists(st.binary()))
any_packets = st.one_of(
    st.sampled_from(
        [offer(), connect(), envelope(), header(b"To", b" x"), macros(b"M", user="u"), END, ABORT]
    ),
    st.builds(
        packet, st.sampled_from([bytes([each]) for each in b"ABCDEHKLMNORTUZ"]), st.binary(max_size=20)
    ),
    st.binary(max_size=6),
)
cuts = st.lists(st.integers(0, 10**6))


def test_a_session_reads_the_same_when_split_at_any_byte():
    whole = events_of(SESSION)
    assert sum(isinstance(event, tuple) for event in whole) == 2
    for at in range(len(SESSION)):
        assert events_of(SESSION[:at], SESSION[at:]) == whole
    assert events_of(*split(SESSION, range(len(SESSION)))) == whole


@given(st.lists(mails, max_size=3), cuts)
def test_content_adds_up_to_the_mail_without_our_headers_however_it_is_split(sent, cuts):
    stream, expected = offer(), b""
    for headers, chunks in sent:
        stream += envelope() + b"".join(header(name, b"\n\t".join(lines)) for name, lines in headers)
        stream += b"".join(packet(b"B", chunk) for chunk in chunks[:-1]) + packet(b"E", b"".join(chunks[-1:]))
        kept = [(name, lines) for name, lines in headers if not name.lower().startswith(b"x-mailflock-")]
        expected += b"".join(name + b":" + b"\r\n\t".join(lines) + b"\r\n" for name, lines in kept)
        expected += b"\r\n" + b"".join(chunks)
    events = events_of(*split(stream, cuts))
    assert (joined(events), events) == (expected, events_of(stream))


@given(st.lists(any_packets), cuts)
def test_nonsense_gives_the_same_events_or_protocol_error_however_it_is_split(packets, cuts):
    stream = offer() + envelope() + b"".join(packets)
    assert events_of(*split(stream, cuts)) == events_of(stream)


def test_nothing_of_a_mail_reaches_the_next():
    first, second = ends(SESSION)
    client = {"client_address": "192.0.2.1", "server": "mx"}
    assert first.envelope == Envelope(
        mail_from="a@example.org", recipients=("b@example.net",), queue_id="Q1", user="kim", **client
    )
    assert second.envelope == Envelope(mail_from="", recipients=("c@example.net", "d@example.net"), **client)
    assert (first.own_headers.include_batch_header, second.own_headers.removals()) == (True, b"")
    assert events_of(SESSION).count(MailAbort()) == 1


def test_nothing_of_a_client_reaches_the_next():
    (end,) = ends(offer() + macros(b"C", server="mx") + connect() + packet(b"K") + envelope() + END)
    assert (end.envelope.server, end.envelope.client_address) == (None, None)


@pytest.mark.parametrize(
    ("family", "written", "address"),
    [
        (b"6", "IPv6:2001:DB8:0:0:0:0:0:1", "2001:db8::1"),
        (b"6", "::ffff:192.0.2.7", "192.0.2.7"),
        (b"4", "unknown", None),
        (b"L", "/run/socket", None),
    ],
)
def test_client_addresses_have_one_form(family, written, address):
    assert ends(offer() + connect(written, family) + envelope() + END)[0].envelope.client_address == address


def test_an_old_mail_server_gets_its_own_version_and_an_answer_to_everything():
    events = events_of(
        offer(2, 0x3F, 0x7F) + connect() + envelope() + header(b"To", b"x") + packet(b"B", b"y")
    )
    answers = [event.packet for event in events if isinstance(event, Answer)]
    assert answers == [packet(b"O", struct.pack("!III", 2, 0x31, 0x42)), *[packet(b"c")] * 5]
    assert joined(events) == b"To: x\r\n\r\ny"


@pytest.mark.parametrize(("may_stay_silent", "answers"), [(True, 2), (False, 6)])
def test_content_goes_unanswered_only_where_that_cannot_stall(may_stay_silent, answers):
    stream = offer() + connect() + envelope() + content(b"To: x\n\ny")
    events = events_of(stream, may_stay_silent=may_stay_silent)
    assert sum(isinstance(event, Answer) for event in events) == answers


@pytest.mark.parametrize(
    ("stream", "cause"),
    [
        (b"GET / HTTP/1.1\r\n", "a packet claims"),
        ((MAX_PACKET_BYTES + 1).to_bytes(4), "a packet claims"),
        (bytes(4), "claims 0 bytes"),
        (connect(), "before the options"),
        (packet(b"O", b"short"), "too short"),
        (offer(version=1), "too old"),
        (offer(actions=1), "does not let a milter"),
        (offer() + offer(), "twice"),
        (offer() + packet(b"Z"), "no command"),
        (offer() + END, "before MAIL"),
        (offer() + packet(b"M", b"<a@example.org>"), "no end"),
        (offer() + envelope() + packet(b"L", b"To\0"), "no value"),
        (offer() + envelope() + packet(b"B", b"x") + header(b"To", b"x"), "after the body"),
    ],
)
def test_a_breach_of_the_protocol_is_named(stream, cause):
    assert cause in events_of(stream)[-1]


def test_endless_headers_take_bounded_memory():
    conversation = Conversation()
    list(conversation.receive(offer() + envelope()))
    tracemalloc.start()
    for number in range(4000):
        long = b"%d" % number + b"x" * 5000
        stream = header(b"X-Mailflock-" + long, b"") + header(b"To", long)
        list(conversation.receive(stream))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2_000_000
    assert list(conversation.receive(END))[-1].own_headers.are_too_many
