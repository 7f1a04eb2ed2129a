"""Mail through a real Postfix, while Redis or mailflock fails."""

import signal

from made_up import copy, note
from milter import smtp
from milter.smtp import batch_header, deliver, offer, our_headers
from servers import wait_for

FORGED = b"X-Mailflock-Batch: forged\n"


def test_mail_is_delivered_while_redis_is_frozen_or_killed(postfix, redis_server, serve):
    service = serve("--store", redis_server.url, "--milter", smtp.OWN_MILTER, store_timeout="1m")
    batch = wait_for(lambda: our_headers(deliver(postfix, copy(1, 1), smtp.OWN)))[0].split(";")[0]
    redis_server.process.send_signal(signal.SIGSTOP)
    assert our_headers(deliver(postfix, FORGED + note(1), smtp.OWN)) == []
    wait_for(lambda: "action=allow reason=unscanned:deadline" in service.log)
    redis_server.kill()
    for number in range(2, 7):
        assert our_headers(deliver(postfix, FORGED + note(number), smtp.OWN)) == []
    assert service.metric('mailflock_milter_unscanned_total{cause="store_error"}') == 5
    redis_server.start()
    assert batch_header(deliver(postfix, copy(1, 2), smtp.OWN))["batch"] == batch


def test_deferring_instead_is_a_setting(postfix, redis_server, serve):
    service = serve("--store", redis_server.url, "--milter", smtp.OWN_MILTER, milter_on_failure="defer")
    service.read("/readyz")
    redis_server.kill()
    assert offer(note(1), smtp.OWN).startswith("451 4.3.0")


def test_mail_is_delivered_while_mailflock_is_frozen_killed_mid_mail_or_down(postfix, serve):
    service = serve("--milter", smtp.OWN_MILTER)
    service.read("/readyz")
    with smtp.Client(smtp.OWN) as client:
        client.mail("a@example.org")
        client.rcpt("b@example.net")
        service.process.send_signal(signal.SIGSTOP)
        assert our_headers(deliver(postfix, note(1), smtp.OWN)) == []
        service.kill()
        assert client.data(b"Subject: Caught in the middle\r\n\r\n")[0] == 250
    assert our_headers(smtp.delivered(postfix, "Caught in the middle")) == []
    assert our_headers(deliver(postfix, note(2), smtp.OWN)) == []


def test_header_checks_remove_a_forgery_while_mailflock_is_down_and_spare_the_real_header(postfix, serve):
    enclosed = FORGED + note(2)
    arrived = deliver(postfix, FORGED + b"Content-Type: message/rfc822\n\n" + enclosed, smtp.OWN_CHECKED)
    assert (our_headers(arrived), arrived.endswith(enclosed)) == ([], True)
    serve("--milter", smtp.OWN_MILTER, milter_deadline="8s").read("/readyz")
    assert batch_header(deliver(postfix, FORGED + note(1), smtp.OWN_CHECKED))["size"] == "1"


def test_a_chrooted_postfix_reaches_the_unix_socket_only_through_its_group(postfix, serve):
    flags = ("--milter", f"unix:{postfix.folder}/queue/milter.sock")
    closed = serve(*flags)
    assert our_headers(deliver(postfix, note(1), smtp.OWN_BY_SOCKET)) == []
    closed.kill()
    serve(*flags, milter_socket_group="postfix", milter_deadline="8s").read("/readyz")
    assert batch_header(deliver(postfix, note(1), smtp.OWN_BY_SOCKET))["size"] == "1"
