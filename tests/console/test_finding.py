"""Finding and trying mail in real Chromium: periods, the trace, Try a mail, and a scan's report."""

import re

from playwright.sync_api import expect

from made_up import copy, mail, mbox, note, words
from servers import run

ANN = "ann@site.example"


def test_the_help_desk_traces_a_held_mail_that_has_left_the_window(shared_service, page):
    service = shared_service(window_size=4, admin_token="admin-token", helpdesk_token="desk-token")
    service.headers["Authorization"] = "Bearer admin-token"
    batch = [service.submit(copy(1, number)) for number in range(3)][-1]["batch_id"]
    service.put(f"/v1/batches/{batch}/verdict", json={"action": "hold"}).raise_for_status()
    service.submit(copy(1, 3, From="x@lure.example"), recipients=ANN, queue_id="4Q1", server="mx1")
    for number in range(9):
        service.submit(
            note(number, Subject="<b>Lunch</b>"), recipients=ANN if number == 8 else "bob@site.example"
        )

    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(str(service.base_url))
    page.locator("[type=password]").fill("desk-token")
    page.keyboard.press("Enter")
    page.get_by_label("Recipient").fill(f"Ann <{ANN}>")
    page.keyboard.press("Enter")
    expect(page.locator(".story")).to_contain_text(["It was let through.", "It is still in the hold queue."])
    expect(page.locator("#mails").get_by_role("link")).to_have_text(["<b>Lunch</b>"])
    expect(page.get_by_role("button", name="Release this mail")).to_have_count(1)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.get_by_label("Until").fill("2h")
    page.keyboard.press("Enter")
    expect(page.get_by_text("No such mail is known.")).to_be_visible()
    expect(page.locator("main")).to_contain_text("Of earlier mail, only what was held is known")


def test_a_search_and_each_list_can_be_narrowed_to_a_period_and_exported_so(console, page):
    service = console(alert_recipients=2)
    for template, day in ((1, "2020-03-02"), (2, "2020-03-05")):
        for number in range(2):
            raw = copy(template, number, Subject=f"Sale {'ab'[template - 1]}")
            batch = service.submit(raw, received_at=f"{day}T10:00:00Z")["batch_id"]
    for number in range(2):
        service.submit(copy(3, number), user="eve", recipients=f"to{number}@far.example")
    service.put(f"/v1/batches/{batch}/verdict", json={"action": "hold"}).raise_for_status()

    for path, api, since, until, rows in (
        ("/search?q=sale", "/v1/mails", "2020-03-02", "2020-03-02", 2),
        ("/batches?sort=time", "/v1/batches", "2020-03-03", "2020-03-05 10:00", 1),
        ("/alerts", "/v1/alerts", "1h", "", 1),
        ("/audit", "/v1/audit", "1h", "", 1),
    ):
        page.goto(f"{service.base_url}{path}")
        for typed, count in (((since, until), rows), (("2019-01-01", "2019-12-31"), 0)):
            page.get_by_label("Since").fill(typed[0])
            page.get_by_label("Until").fill(typed[1])
            with page.expect_navigation():
                page.get_by_role("button", name="Narrow").click()
            expect(page.locator("section.card").last.locator("tbody tr")).to_have_count(count)
            if count:
                export = page.get_by_role("link", name="Export CSV").get_attribute("href")
                assert len(page.request.get(f"{service.base_url}{export}").text().splitlines()) == count + 1
        assert service.read(api, since="2019-01-01T00:00:00Z")["items"]
        assert service.read(api, until="2019-01-01T00:00:00Z")["items"] == []
        assert service.read(api, since="2999-01-01T00:00:00Z")["items"] == []


def test_verdicts_held_mail_and_reports_are_narrowed_and_a_mistyped_time_is_kept(console, page):
    service = console()
    first, *_ = (service.submit(copy(1, number)) for number in range(3))
    batch = first["batch_id"]
    service.post(f"/v1/mails/{first['mail_id']}/reports", json={"kind": "spam", "reporter": "ann"})
    service.put(f"/v1/batches/{batch}/verdict", json={"action": "hold"}).raise_for_status()
    service.submit(copy(1, 3), queue_id="Q1")

    def narrow(since, until=""):
        page.get_by_label("Since").fill(since)
        page.get_by_label("Until").fill(until)
        with page.expect_navigation():
            page.keyboard.press("Enter")

    for path in ("/verdicts", "/reports", f"/reports?batch={batch}", "/held", f"/held?batch={batch}"):
        page.goto(f"{service.base_url}{path}")
        for typed, count in ((("1h", "2999-01-01"), 1), (("", "1h"), 0), (("2200-01-01", ""), 0)):
            narrow(*typed)
            expect(page.locator("tbody tr")).to_have_count(count)
        expect(page.locator("section.card").first).to_contain_text("in that period")
    assert service.get("/verdicts.csv?until=1h").text.count("\n") == 1

    narrow("yesterday")
    expect(page.locator("#problem")).to_contain_text("'yesterday' is not a time")
    expect(page.get_by_label("Since")).to_have_value("yesterday")
    narrow("1d")
    expect(page.locator("h1")).to_contain_text("Held mail of")
    expect(page.locator("tbody tr")).to_have_count(1)
    expect(page.locator("#release")).to_have_count(0)


def test_a_pasted_mail_is_read_in_its_own_charset_and_has_one_score(service, page):
    text = "Уважаемый клиент, ваша посылка ждёт на складе. Оплатите доставку сегодня до вечера.\n" * 3
    raws = [mail(text, charset="koi8-r", cte="8bit", Message_ID=f"<{at}@a.example>") for at in range(3)]
    for raw in raws[:2]:
        service.submit(raw)
    score = service.submit(raws[2], dry_run=True)["score"]
    page.goto(f"{service.base_url}/drop")
    page.get_by_label("Paste a mail").fill(raws[2].decode("koi8-r"))
    page.get_by_role("button", name="Find its batch").click()
    expect(page.locator("#result")).to_contain_text("join a batch of 2 mails")
    (shown,) = re.findall(
        r"(\S+)(?:; above 0 joins| against the nearest)", page.locator("#result").inner_text()
    )
    assert abs(float(shown) - score) <= 0.01


def test_a_report_counts_all_mail_names_a_batch_by_most_of_it_and_finds_what_is_pasted(page, tmp_path):
    subjects = [*(f"Early {words(at, 1)}" for at in range(55)), *["Early bird"] * 5]
    mails = [
        copy(1, at, Subject=subject, From="The Shop <news@shop.example>")
        for at, subject in enumerate(subjects)
    ]
    gone = [copy(2, at) for at in range(3)]
    (tmp_path / "box").write_bytes(mbox([*gone, *mails, note(1)]))
    done = run("scan", "box", "--report", "box.html", cwd=tmp_path, window_size=10)
    assert ("Early bird" in done.stdout, "64 mails: 63 in 2 batches" in done.stderr) == (True, True)

    page.goto((tmp_path / "box.html").as_uri())
    expect(page.locator("#overview .tiles dd:not(.remark)")).to_have_text(["64", "2", "98%", "1"])
    expect(page.locator("#batches tbody tr")).to_contain_text([re.compile(r"Early bird.*60", re.S), "3"])
    site = words("site 2", 1)
    for typed, found in (
        (f"Message-ID: <2.1@{site}.example>", 1),
        ('"The Shop" <News@shop.example>', 60),
        (f"https://www.{site}.example/o/x", 3),
    ):
        page.get_by_label("Filter the batches").fill(typed)
        expect(page.locator("#mails [role=status]")).to_have_text(f"{found} of 64")
