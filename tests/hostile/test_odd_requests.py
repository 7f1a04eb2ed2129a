import json
import socket
import tracemalloc
from http.client import HTTPResponse

import pytest

from benchmarks.hostile_mails import HOSTILE_JSON
from mailflock.errors import InputError
from mailflock.reading.limits import MAX_RECIPIENTS
from mailflock.server.api.submitting.posted_mail import from_json


def submission_or_error(body):
    try:
        return from_json(body, None)
    except InputError as error:
        return error


def test_a_request_that_reaches_no_route_gets_a_problem_document(service):
    for request, status, allowed in (
        (b"\x16\x03\x01 not HTTP", 400, None),
        (b"POST /v1/mails?%b HTTP/1.1" % (b"recipients=someone@example.net&" * 3000), 414, None),
        (b"OPTIONS /v1/mails/x HTTP/1.1", 405, "DELETE, GET"),
        (b"POST /v1/batches/x/verdict HTTP/1.1", 405, "DELETE, GET, PUT"),
    ):
        with socket.create_connection(("127.0.0.1", service.port), timeout=30) as link:
            link.sendall(request + b"\r\nHost: localhost\r\n\r\n")
            with HTTPResponse(link) as answer:
                answer.begin()
                assert (answer.status, answer.getheader("Allow")) == (status, allowed)
                assert answer.getheader("Content-Type") == "application/problem+json"
                assert json.load(answer)["status"] == status


@pytest.mark.parametrize(
    ("name", "outcome"),
    [
        ("JSON with many fields", "TooLargeError"),
        ("JSON with a giant list", "TooLargeError"),
        ("JSON nested deeply", "InputError"),
        ("JSON with spaced base64", "Submission"),
    ],
)
def test_hostile_json_takes_little_more_memory_than_its_size(name, outcome):
    body = HOSTILE_JSON[name](2**21)
    tracemalloc.start()
    try:
        assert type(submission_or_error(body)).__name__ == outcome
        assert tracemalloc.get_traced_memory()[1] < 5 * len(body)
    finally:
        tracemalloc.stop()


def test_a_large_mail_may_have_the_largest_envelope():
    recipients = [f"{number:0308}@example.net" for number in range(MAX_RECIPIENTS)]
    body = json.dumps({"recipients": recipients, "message": "To: a\n\n" + "é" * 2**20}, indent=4)
    assert from_json(body.encode(), None).envelope.recipients == tuple(recipients)


def test_a_list_of_recipients_that_would_fill_the_memory_is_refused_with_what_to_do():
    body = json.dumps({"recipients": [[]] * 10 * MAX_RECIPIENTS, "message": "To: a\n\n"})
    assert str(submission_or_error(body.encode())).endswith("post the first 50,000")


def test_a_single_post_is_searched_for_a_second_mail_only_so_far():
    def outcome(false_separators):
        text = "From a\nTo: b\n\n" + "From us, with love\n" * false_separators + "\nFrom c\nTo: d\n\ntext"
        return type(submission_or_error(json.dumps({"message": text}).encode())).__name__

    assert (outcome(900), outcome(2000)) == ("InputError", "Submission")


def test_a_refusal_does_not_repeat_a_giant_name():
    assert (
        str(submission_or_error(b'{"%b": 1}' % (b"x" * 100_000)))
        == "x" * 100 + ": Extra inputs are not permitted"
    )
