"""`mailflock release` on a real Postfix's hold queue."""

import re

import pytest

from made_up import copy
from mailflock.cli.programs.postfix import release
from mailflock.errors import MailflockError
from milter import smtp
from milter.smtp import batch_header, deliver, delivered, logged, offer, on_hold, queued
from servers import wait_for


@pytest.fixture
def hold(postfix, service, request):
    """Sends a mail that is held, and returns its queue id."""
    postfix.run("postsuper", "-d", "ALL", "hold")
    batch = batch_header(deliver(postfix, copy(request.node.name, 0)))["batch"]
    service.put(f"/v1/batches/{batch}/verdict", json={"action": "hold"}).raise_for_status()
    yield lambda number, *port, **options: queued(offer(copy(request.node.name, number), *port, **options))
    postfix.run("postsuper", "-d", "ALL", "hold")


def age_by_a_month(postfix, queue_id):
    file = postfix.folder / "queue/hold" / queue_id
    file.write_bytes(
        re.sub(
            rb"(?<=create_time=)\d{10}", lambda time: b"%d" % (int(time[0]) - 30 * 86400), file.read_bytes()
        )
    )


def test_mail_that_was_held_long_goes_through_its_filter_and_does_not_bounce_for_its_age(
    postfix, hold, command
):
    filtered = hold(1, smtp.FILTERED_ONCE)
    delayed, by_hand = (hold(number, recipients=[f"b@{smtp.UNREACHABLE}"]) for number in (2, 3))
    for each in (filtered, delayed, by_hand):
        age_by_a_month(postfix, each)
    assert "2 mails released" in command("release", filtered, delayed)
    arrived = delivered(postfix, filtered)
    assert (b"(Filtered)" in arrived, batch_header(arrived)["action"]) == (True, "hold")

    # Postfix's own way shows that the mails are really too old.
    postfix.run("postsuper", "-H", by_hand)
    postfix.run("postqueue", "-i", by_hand)
    logged(postfix, f"{by_hand}: .*status=expired")
    wait_for(lambda: list(postfix.folder.glob(f"queue/deferred/*/{delayed}")))
    assert re.findall(rf"{delayed}: .*status=(\w+)", postfix.log) == ["deferred"]


def test_mail_from_the_sendmail_command_is_released_too(postfix, hold, request, monkeypatch):
    monkeypatch.setenv("MAIL_CONFIG", str(postfix.folder / "config"))
    postfix.run("sendmail", "b@example.net", stdin=copy(request.node.name, 1).decode())
    (queue_id,) = wait_for(lambda: on_hold(postfix))
    release(postfix.folder / "queue/hold" / queue_id)
    assert b"(Filtered)" in delivered(postfix, queue_id)


def test_only_the_named_mail_is_touched_and_what_has_left_the_queue_leaves_the_list(
    postfix, service, hold, command
):
    unwanted, by_hand, other = map(hold, (1, 2, 3))
    postfix.run("postsuper", "-d", by_hand)
    said = command("release", unwanted, by_hand, "--delete")
    assert ("1 mail deleted" in said, "1 mail has left the hold queue" in said) == (True, True)
    listed = {each["queue_id"] for each in service.read("/v1/held/mails")["items"]}
    assert on_hold(postfix) == listed & {unwanted, by_hand, other} == {other}


def test_the_list_of_held_mail_counts_all_recipients(hold, command):
    queue_id = hold(1, recipients=[f"user{number}@example.net" for number in range(70)])
    assert re.search(f"{queue_id} .*user2@example.net and 67 more", command("held-mail"))


def test_a_queue_file_of_an_unknown_form_is_left_as_it_is(postfix, hold, monkeypatch):
    monkeypatch.setenv("MAIL_CONFIG", str(postfix.folder / "config"))
    file = postfix.folder / "queue/hold" / hold(1)
    file.write_bytes(odd := file.read_bytes().replace(b"create_time", b"future_time"))
    with pytest.raises(MailflockError, match=f"postsuper -H {file.name}"):
        release(file)
    assert file.read_bytes() == odd


def test_mail_that_may_be_held_on_another_host_of_the_same_name_stays_listed(postfix, service, hold, command):
    def listed():
        return [each for each in service.read("/v1/held/mails")["items"] if each["queue_id"] == queue_id]

    postfix.run("postsuper", "-d", queue_id := hold(1))
    (held,) = listed()
    twin = {"host": "twin", "programs": ["postfix"], "server": held["server"]}
    service.post("/v1/agent/claims", json=twin).raise_for_status()
    try:
        assert "1 mail stays held" in command("release", held["batch_id"], status=1)
    finally:
        service.delete("/v1/agents/twin")
    assert listed() == [held]
