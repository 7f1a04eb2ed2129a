"""The story of docs/incidents.md on two mail hosts, with the agent or the service killed at each step."""

import re

import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.milter import postfix as postfixes
from made_up import copy
from mail_site import dovecot as dovecots
from mail_site.dovecot import USERS
from mail_site.two_hosts import POSTMASTER, TOKENS, two_hosts
from milter import smtp
from servers import CHROMIUM, wait_for

CONSOLE = "http://127.0.0.1:8425"
# Users, by their number. Those below 6 are on one host, and the rest on the other.
REPORTERS, READERS, UNSCANNED, HELD = (1, 2, 6, 7), (3, 4, 8, 9), 10, (5, 11)


@pytest.fixture
def site(_redis_installed):
    missing = postfixes.what_is_missing() or dovecots.what_is_missing()
    if missing := missing or ("chromium" * (not CHROMIUM)):
        pytest.skip(f"needs {missing}")
    with two_hosts() as site:
        yield site


@pytest.fixture
def sign_in(site):
    """The browser is in the service's network too."""
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-background-networking"]
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=flags)

        def as_role(role):
            page = browser.new_context().new_page()
            page.goto(f"{CONSOLE}/sign-in")
            page.get_by_label("token").fill(TOKENS[f"{role}_token"])
            page.get_by_role("button", name="Sign in").click()
            return page

        yield as_role


def send(site, number):
    return site.host_of(USERS[number]).send(copy(1, number), USERS[number])


def places(site, *numbers):
    """Returns how many mails each of these users has in the inbox, and how many in Junk."""
    users = [USERS[each] for each in numbers]
    return {tuple(len(site.host_of(user).mails(user, folder)) for folder in ("", "Junk")) for user in users}


def until_all_work_is_done(site):
    wait_for(lambda: [each["open_work"] for each in site.service.read("/v1/agents")["items"]] == [0, 0], 60)


def test_an_incident_ends_by_itself_and_no_kill_loses_doubles_or_releases_a_mail_twice(site, sign_in):
    mx1, mx2 = site.hosts
    until_all_work_is_done(site)

    # A campaign is delivered, and one copy of it while the service is down.
    for number in (*REPORTERS, *READERS):
        send(site, number)
    site.service.kill()
    send(site, UNSCANNED)
    wait_for(lambda: places(site, *REPORTERS, *READERS, UNSCANNED) == {(1, 0)})
    site.start_service()

    # Users report it. No further mail comes, and still a rule gives its verdict.
    mx1.stop_at("after", "move")
    mx2.stop_at("before", "move")
    for number in REPORTERS:
        site.host_of(USERS[number]).report(USERS[number], f"<1.{number}@")
    (letter,) = wait_for(lambda: mx1.mails(POSTMASTER))
    assert b"Junk" in letter
    batch = site.service.read("/v1/verdicts")["items"][0]["batch_id"]
    held = [send(site, number) for number in HELD]
    assert [smtp.on_hold(each.postfix) for each in site.hosts] == [{each} for each in held]

    # One agent dies when it has moved a copy, and the other when its doveadm is about to.
    for host in site.hosts:
        host.wait_until_stopped()
        host.kill_agent()
        host.start_agent()
        host.go_on()
    wait_for(lambda: places(site, *REPORTERS, *READERS, UNSCANNED) == {(0, 1)}, 60)
    until_all_work_is_done(site)

    # The help desk traces a mail, and releases it. Its agent dies on its first look, and the service when
    # Postfix has let the mail go. The other agent dies at that point.
    desk = sign_in("helpdesk")
    mx1.stop_at("after", "postcat")
    mx2.stop_at("after", "-H")
    for number in HELD:
        desk.goto(f"{CONSOLE}/trace?recipient={USERS[number]}")
        desk.get_by_role("button", name="Release this mail").click()
        expect(desk.locator("#work")).to_contain_text("Waiting to release it on mx")
    for host in site.hosts:
        host.wait_until_stopped()
        host.kill_agent()
        host.go_on()
    mx1.stop_at("after", "-H")
    for host in site.hosts:
        host.start_agent()
    mx1.wait_until_stopped()
    site.service.kill()
    mx1.go_on()
    site.start_service()
    until_all_work_is_done(site)
    wait_for(lambda: places(site, *HELD) == {(1, 0)})
    desk.reload()
    expect(desk.locator("#work")).to_contain_text("Released on mx2")

    # The postmaster lifts the verdict, and undoes the recall. One agent dies when a copy is back, and the
    # service before the other has moved any.
    page = sign_in("admin")
    page.goto(f"{CONSOLE}/batches/{batch}")
    page.get_by_role("button", name="Lift verdict").click()
    page.get_by_role("link", name="Move recalled mail back").click()
    mx1.stop_at("after", "move")
    mx2.stop_at("before", "move")
    page.get_by_label("I have checked that it is good mail").check()
    page.get_by_role("button", name="Move all back").click()
    for host in site.hosts:
        host.wait_until_stopped()
    mx1.kill_agent()
    site.service.kill()
    for host in site.hosts:
        host.go_on()
    mx1.start_agent()
    site.start_service()
    until_all_work_is_done(site)
    page.reload()
    expect(page.get_by_text("Moved back on mx")).to_have_count(5)

    assert (places(site, *READERS, UNSCANNED, *HELD), places(site, *REPORTERS)) == ({(1, 0)}, {(0, 1)})
    for host, queue_id in zip(site.hosts, held, strict=True):
        assert len(re.findall(f"{queue_id}: .*status=sent", host.postfix.log)) == 1
        assert (host.postfix.run("postqueue", "-j"), "Traceback" in host.agent_log) == ("", False)
    audit = site.service.read("/v1/audit", batch_id=batch)["items"]
    events = ("recalled", "released", "restored")
    assert [sum(each["mails"] for each in audit if each["event"] == name) for name in events] == [5, 2, 5]
    assert mx1.mails(POSTMASTER) == [letter]
    assert [each["kind"] for each in site.service.read("/v1/alerts")["items"]] == ["rule"]
