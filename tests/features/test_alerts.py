import hmac
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from made_up import copy, note
from mailflock.detector import Detector
from mailflock.features.alerts.alerts import ALERTS
from mailflock.features.privacy.erasure import erase_address
from mailflock.reading.envelope import Envelope
from mailflock.settings.loading import Settings
from servers import wait_for
from windows import OPERATOR

SECRET = "a-long-secret"


def raised(mails, **settings):
    """For each mail, whether it raised an alert."""
    detector = Detector(Settings(store="memory", **{"alert_recipients": 3} | settings))
    return [
        bool(detector.submit(raw, Envelope(**envelope), received_at=time).alert_id)
        for raw, envelope, time in mails
    ]


def copies(count, time=None, start=0, **envelope):
    return [(copy(1, start + number), envelope, time) for number in range(count)]


def test_one_alert_is_raised_however_many_workers_take_the_mails(open_detector):
    def post_all(worker):
        detector = open_detector(alert_recipients=20, store_timeout=30)
        envelope = Envelope(user="sales@example.org", recipients=("a@example.net", "b@example.net"))
        return [detector.submit(copy(1, 10 * worker + number), envelope).alert_id for number in range(10)]

    with ThreadPoolExecutor(3) as pool:
        ids = [each for found in pool.map(post_all, range(3)) for each in found if each]
    stream = open_detector().stream("default")
    ((key, alert),) = ALERTS.scan(stream)
    assert (ids, alert.user, alert.recipients) == ([f"default-{key.hex()}"], "sales@example.org", 20)
    erase_address(stream, "sales@example.org", OPERATOR)
    assert list(ALERTS.scan(stream)) == []


def test_only_outbound_mail_is_watched():
    assert raised(copies(4, client_address="10.1.2.3")) == [False, False, True, False]
    assert not any(raised(copies(4, client_address="198.51.100.1")))
    assert raised(copies(3, client_address="198.51.100.1"), outbound_stream="default")[-1]
    assert not any(raised(copies(4, client_address="10.1.2.3"), alert_exempt_networks=["10.1.0.0/16"]))
    assert not any(raised(copies(4, user="News"), alert_exempt_users=["news"]))


def test_a_limit_of_zero_turns_off_only_its_own_kind():
    mails = copies(4, user="desk")
    assert raised(mails, alert_recipients=0, account_alert_recipients=2) == [False, True, False, False]
    assert raised(mails, account_alert_recipients=0) == [False, False, True, False]
    assert not any(raised(mails, alert_recipients=0, account_alert_recipients=0))


def test_recipients_count_for_one_sender_and_one_batch():
    assert not any(raised([(note(number), {"user": "busy"}, None) for number in range(6)]))
    assert not any(raised([(copy(1, number), {"user": f"u{number % 3}"}, None) for number in range(6)]))


def test_the_time_over_which_recipients_count_slides():
    now = datetime.now(UTC)
    mails = [
        (copy(1, n), {"user": "u"}, now - timedelta(minutes=ago)) for n, ago in enumerate((61, 3, 0.5, 0))
    ]
    assert raised(mails) == [False, False, False, True]


def test_a_run_raises_one_alert_until_it_pauses():
    def every(minutes, count, start):
        first = datetime.now(UTC) - timedelta(days=1, minutes=-start)
        return [
            (copy(1, start + n), {"user": "u"}, first + timedelta(minutes=minutes * n)) for n in range(count)
        ]

    assert not any(raised(every(40, 8, 0)))
    assert sum(raised(every(20, 12, 0))) == 1
    assert sum(raised(every(20, 4, 0) + every(20, 4, 600))) == 2


@pytest.fixture
def receiver():
    """Answers each post with the next of `statuses`, and then with 204."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.posts.append((self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
            server.may_answer.wait()
            self.send_response(server.statuses.pop(0) if server.statuses else 204)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts, server.statuses, server.may_answer = [], [], threading.Event()
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield server
        server.may_answer.set()
        server.shutdown()


def test_an_alert_shows_in_the_api_and_metrics_and_reaches_a_webhook_that_hangs_and_fails(
    serve, store, receiver
):
    url = f"http://127.0.0.1:{receiver.server_port}/hook"
    receiver.statuses = [500]
    service = serve(
        "--store", store, "--workers", "2", alert_recipients=2, webhook_url=url, webhook_secret=SECRET
    )
    answers = [service.submit(copy(1, number), user="sales") for number in range(2)]
    wait_for(lambda: receiver.posts)
    assert service.submit(copy(1, 2), user="sales")["batch_size"] == 3
    receiver.may_answer.set()
    wait_for(lambda: 'mailflock_webhook_posts_total{outcome="delivered"} 1.0' in service.get("/metrics").text)

    (alert,) = service.read("/v1/alerts")["items"]
    assert (alert["alert_id"], alert["batch_id"], alert["user"]) == (
        answers[1]["alert_id"],
        answers[1]["batch_id"],
        "sales",
    )
    assert 'mailflock_alerts_total{stream="default"} 1.0' in service.get("/metrics").text
    assert [json.loads(body) for _, body in receiver.posts] == [alert, alert]
    for headers, body in receiver.posts:
        fields = dict(each.split("=") for each in headers["X-Mailflock-Signature"].split(","))
        assert (
            fields["sha256"]
            == hmac.new(SECRET.encode(), f"{fields['t']}.".encode() + body, "sha256").hexdigest()
        )
