"""The running milter, with a client that can do what Postfix would not."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from made_up import copy, note, words
from mailflock.server.milter.codec.own_headers import MAX_REMOVALS
from milter.mta import ABORT, END, content, header, header_fields, offer, packet
from servers import Service, wait_for

MILTER = ("--milter", "127.0.0.1:0")


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    settings = {"max_mail_bytes": "1MB", "milter_clients": "127.0.0.1", "milter_on_failure": "defer"}
    service = Service(tmp_path_factory.mktemp("service"), MILTER, settings | {"milter_deadline": "20s"})
    yield service
    service.stop()


def test_miltertest_gets_a_header_for_each_mail_that_it_ends(service):
    if not shutil.which("miltertest"):
        pytest.skip("needs miltertest on the PATH")
    variables = ["-D", f"address=inet:{service.milter_port}@127.0.0.1", "-D", f"text={words('order', 90)}"]
    script = Path(__file__).with_name("session.lua")
    done = subprocess.run(
        ["miltertest", *variables, "-s", script], capture_output=True, text=True, timeout=60
    )
    assert done.returncode == 0, done.stderr
    first, second = map(header_fields, done.stdout.splitlines())
    assert (second["batch"], second["size"]) == (first["batch"], "2")


@pytest.mark.parametrize("breach", [b"\xff\xff\xff\xff", packet(b"Z"), offer(), END])
def test_a_bad_packet_ends_only_its_connection(service, mta, breach):
    series = 'mailflock_milter_dropped_connections_total{cause="protocol_error"}'
    bad, good, before = (
        mta(service.milter_port).greet(),
        mta(service.milter_port).greet(),
        service.metric(series),
    )
    good.begin()
    bad.link.sendall(breach)
    assert bad.rest() == b""
    good.link.sendall(content(note(1)) + END)
    assert good.result().header
    assert service.metric(series) == before + 1


def test_a_client_that_is_not_listed_is_turned_away(service, mta):
    assert mta(service.milter_port, "127.0.0.2").rest() == b""
    assert "peer=127.0.0.2 cause=not_allowed" in service.log


def test_a_silent_peer_loses_only_its_connection(serve, mta):
    service = serve(*MILTER, milter_idle_timeout="1s")
    silent, halting = mta(service.milter_port), mta(service.milter_port)
    halting.link.sendall(offer()[:7])
    assert (silent.rest(), halting.rest()) == (b"", b"")
    assert mta(service.milter_port).greet().send(note(1)).header
    assert service.log.count("cause=idle") >= 2


@pytest.mark.parametrize("raw", [b"", b"\n\nOnly text\n", b"X-Odd: 1\n\n\xff\x00"])
def test_what_is_no_mail_is_accepted_even_if_faults_defer(service, mta, raw):
    result = mta(service.milter_port).greet().send(raw)
    assert (result.status, result.header) == ("accepted", None)
    wait_for(lambda: "action=allow reason=unscanned:unreadable" in service.log)


@pytest.mark.parametrize("filler", [packet(b"B", b"x" * 65535), header(b"Comments", b"x" * 65535)], ids="BL")
def test_a_huge_mail_passes_without_its_forgery_and_is_not_kept_in_memory(service, mta, filler):
    def peak_kilobytes():
        return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{service.process.pid}/status").read_text())[1])

    link = mta(service.milter_port).greet()
    link.send(note(2))
    before = peak_kilobytes()
    link.begin()
    link.link.sendall(header(b"X-Mailflock-Batch", b" forged"))
    for _ in range(3000):
        link.link.sendall(filler)
    link.link.sendall(END)
    result = link.result()
    assert (result.status, result.removed, result.header) == ("accepted", [("x-mailflock-batch", 1)], None)
    assert peak_kilobytes() - before < 20_000


def test_mail_that_ends_in_any_way_gives_its_memory_back(service, mta):
    large = note(3) + b" " * 900_000
    for number in range(15):
        link = mta(service.milter_port).greet()
        assert link.send(large, recipient=f"{number}@example.net").header
        for ending in (ABORT, packet(b"Z")):
            link.begin()
            link.link.sendall(content(large) + ending)
        link.rest()


def test_when_memory_is_short_a_mail_is_not_scanned(service, mta):
    large = content(note(4) + b" " * 1_000_000)
    links = [mta(service.milter_port).greet() for _ in range(12)]
    for link in links:
        link.begin()
        # The answer to DATA shows that all before it has been read.
        link.link.sendall(large + packet(b"T"))
        link.result()
    for link in links:
        link.link.sendall(END)
    assert {link.result().status for link in links} == {"accepted", "451"}
    assert service.metric('mailflock_milter_unscanned_total{cause="overload"}') >= 1


@pytest.mark.parametrize(("count", "status"), [(MAX_REMOVALS, "accepted"), (MAX_REMOVALS + 1, "550")])
def test_no_number_of_forged_headers_gets_one_through(service, mta, count, status):
    forged = b"".join(b"X-Mailflock-%d: x\n" % number for number in range(count))
    result = mta(service.milter_port).greet().send(forged + note(5))
    assert (result.status, len(result.removed)) == (status, count if status == "accepted" else 0)


def test_text_from_outside_is_inert_in_the_log(service, mta):
    mta(service.milter_port).greet().send(copy(1, 1), queue_id="Q\nINFO \x1b[2J\u202e action=x")
    wait_for(lambda: r'queue_id="Q\nINFO \u001b[2J\u202e action=x" batch=' in service.log)
