import json
import socket
from http.client import HTTPResponse


def test_a_request_that_reaches_no_route_gets_a_problem_document(serve):
    service = serve("--store", "memory")
    for request, status, allowed in (
        (b"\x16\x03\x01 not HTTP", 400, None),
        (b"POST /v1/mails?%b HTTP/1.1" % (b"recipients=someone@example.net&" * 3000), 414, None),
        (b"OPTIONS /v1/mails/x HTTP/1.1", 405, "DELETE, GET"),
        (b"GET /v1/batches/x/verdict HTTP/1.1", 405, "DELETE, PUT"),
    ):
        with socket.create_connection(("127.0.0.1", service.port), timeout=30) as link:
            link.sendall(request + b"\r\nHost: localhost\r\n\r\n")
            with HTTPResponse(link) as answer:
                answer.begin()
                assert (answer.status, answer.getheader("Allow")) == (status, allowed)
                assert answer.getheader("Content-Type") == "application/problem+json"
                assert json.load(answer)["status"] == status
