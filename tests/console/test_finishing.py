"""In Chromium: the pages on which a postmaster finishes what a rule has begun."""

import pytest
from playwright.sync_api import expect

from made_up import copy

RULE = '[{"name": "users", "action": "hold", "min_spam_reports": 2, "verdict_for": "1d", "recall": true}]'


@pytest.fixture
def service(console):
    return console(rules=RULE, agent_token="token-of-agent")


def as_agent(service, path, **body):
    headers = {"Authorization": "Bearer token-of-agent"}
    return service.post(f"/v1/agent/{path}", json={"host": "mx1", **body}, headers=headers).json()


def claim(service):
    return as_agent(service, "claims", programs=["postfix", "dovecot"], server="mx1")["jobs"]


def reported_and_held(service, reply_addresses):
    """Returns a batch with three delivered mails, a rule's verdict, and a held mail for each address."""
    claim(service)
    first = {"From": "a@lure.example", "Reply_To": reply_addresses[0]}
    mails = [service.submit(copy(1, at, **first), recipients=f"user{at}@example.org") for at in range(3)]
    for at in range(2):
        report = {"kind": "spam", "reporter": f"user{at}"}
        service.post(f"/v1/mails/{mails[at]['mail_id']}/reports", json=report).raise_for_status()
    for at, address in enumerate(reply_addresses, 3):
        raw = copy(1, at, **first | {"Reply_To": address, "Subject": "Pay now"})
        service.submit(raw, queue_id=f"Q{at}", server="mx1", recipients="ann@example.org")
    assert len(service.read("/v1/held/mails")["items"]) == len(reply_addresses)
    return mails[0]["batch_id"]


@pytest.mark.parametrize(("other", "warnings"), [("a@one.example", 0), ("b@two.example", 1)])
def test_mixed_mail_is_pointed_out_under_a_rules_verdict_and_before_it_is_deleted(
    service, page, other, warnings
):
    batch = reported_and_held(service, ["a@one.example", other] * 2)
    for path in (f"/batches/{batch}", f"/held?batch={batch}"):
        page.goto(f"{service.base_url}{path}")
        expect(page.get_by_text("It looks mixed")).to_have_count(warnings)


def test_an_order_says_what_it_does_to_which_mail_and_none_is_offered_that_would_do_nothing(service, page):
    batch = reported_and_held(service, ["a@one.example"])
    page.goto(f"{service.base_url}/held?batch={batch}")
    expect(page.locator("#release button")).to_have_text(["Release all of it", "Delete all of it"])
    page.get_by_role("button", name="Release this mail").click()
    expect(page.locator("h1")).to_have_text("Releasing held mail")
    expect(page.locator("#work")).to_contain_text("Pay now From a@lure.example to ann@example.org")

    page.goto(str(service.post(f"/batches/{batch}/work", data={"task": "restore"}).url))
    expect(page.locator("h1")).to_have_text("Nothing to do")
    page.get_by_role("link", name="Back to the batch").click()
    page.get_by_role("link", name="Who got it").click()
    expect(page.locator("#recipients tbody tr").first).to_contain_text("From a@lure.example")


def test_a_copy_that_its_reader_moved_to_junk_is_not_said_to_await_a_recall(service, page):
    batch = reported_and_held(service, ["a@one.example"])
    service.post(f"/batches/{batch}/work", data={"task": "recall"}).raise_for_status()
    reports = [{"work_id": each["work_id"], "event": "done"} for each in claim(service)]
    as_agent(service, "reports", reports=reports)
    page.goto(f"{service.base_url}/batches/{batch}/recipients")
    expect(page.locator(".fate").first).to_have_text("delivered Already in Junk on mx1", use_inner_text=True)


def test_the_header_has_two_rows_on_a_laptop(service, page):
    page.set_viewport_size({"width": 1200, "height": 700})
    page.goto(f"{service.base_url}/")
    rows = "all => new Set(all.map(each => each.offsetTop)).size"
    assert page.locator(".top nav a").evaluate_all(rows) == 1
    link, leave = (page.locator(each).last.bounding_box() for each in (".top nav a", ".who"))
    assert leave["y"] + leave["height"] <= link["y"] < 60
