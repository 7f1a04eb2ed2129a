"""The console and the report in real Chromium."""

from playwright.sync_api import expect

from made_up import CALL, copy, mail, mbox, note, notice, words
from servers import run

SUBJECT = "Prize <script>alert(1)</script><img src=x onerror=alert(2)> \"'{{7*7}} \u202egpj.exe"
SHOWN = SUBJECT.replace("\u202e", "\ufffd")
MARKUP = '</p><a href="https://bait.example/">click</a><iframe src="/"></iframe>'


def hostile(number):
    text = f"Dear {words(number, 1)},\n\n{MARKUP}\n\n{words('bait', 80)}\n\nhttps://bait.example/{number}"
    return mail(
        text, Subject=SUBJECT, From=f"win{number}@lure.example", Message_ID=f"<{number}@lure.example>"
    )


def expect_only_text(page):
    expect(page.locator("main").locator("script, img, iframe, a[href*='bait.example']")).to_have_count(0)
    assert "\u202e" not in page.content()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_from_signing_in_and_a_search_to_a_verdict_and_a_split(serve, page):
    service = serve(admin_token="admin-token")
    service.headers["Authorization"] = "Bearer admin-token"
    answers = [service.submit(hostile(number)) for number in range(24)]
    service.submit(note(1))
    batch = answers[0]["batch_id"]

    page.goto(str(service.base_url))
    page.get_by_label("Admin token").fill("admin-token")
    page.keyboard.press("Enter")
    expect(page.get_by_role("link", name=SHOWN).first).to_be_visible()
    assert page.evaluate("document.cookie") == ""
    expect_only_text(page)

    page.wait_for_load_state()
    page.keyboard.type("/bait.example\n")
    expect(page.locator("#batches")).to_contain_text("24")
    page.locator("#batches").get_by_role("link", name=SHOWN).click()
    expect(page.locator("h1")).to_have_text(SHOWN)
    expect(page.locator(".specimen")).to_contain_text(MARKUP)
    expect_only_text(page)

    lines = "all => all.map(b => Math.round(b.offsetHeight / parseFloat(getComputedStyle(b).lineHeight)))"
    assert page.locator(".actions b").evaluate_all(lines) == [1] * 5
    page.get_by_label("Reject").check()
    page.get_by_label("Note").fill("<b>bait</b>")
    page.get_by_label("Expires").select_option("In a day")
    press(page, "Preview")
    expect(page.locator(".preview")).to_contain_text("would reach 24 of them")
    assert service.read(f"/v1/batches/{batch}")["verdict"] is None
    press(page, "Set verdict")
    expect(page.locator("#trail")).to_contain_text("<b>bait</b>")
    assert service.read(f"/v1/batches/{batch}")["verdict"]["expires_at"]
    assert service.submit(hostile(99))["action"] == "reject"

    page.wait_for_load_state()
    expect(page.get_by_role("button", name="Split out")).to_be_disabled()
    page.get_by_label("win23@lure.example").check()
    page.get_by_role("link", name="Show older mails").click()
    page.get_by_label("win0@lure.example").check()
    press(page, "Split out")
    expect(page.locator("form.card")).to_contain_text("Nothing has changed yet")
    press(page, "Split")
    expect(page.locator(".notice")).to_contain_text("split out")
    made = page.locator(".id").inner_text()
    moved = [each["mail_id"] for each in service.read(f"/v1/batches/{made}/mails")["items"]]
    assert (made != batch, moved) == (True, [answers[0]["mail_id"], answers[23]["mail_id"]])

    page.locator("#members").get_by_role("link", name=SHOWN).first.click()
    expect(page.locator(".evidence").first).to_contain_text("Wording")
    expect_only_text(page)
    press(page, "Sign out")
    expect(page.get_by_label("Admin token")).to_be_visible()


def test_a_verdict_says_what_it_asks_for_and_a_mark_is_taken_off(service, page):
    batch = [service.submit(notice(number, CALL)) for number in range(3)][-1]["batch_id"]
    page.goto(f"{service.base_url}/batches/{batch}")
    page.get_by_label("Hold").check()
    press(page, "Preview")
    expect(page.locator(".preview")).to_contain_text("has the phone number 8085550142")
    press(page, "Set verdict")
    expect(page.locator(".notice")).to_be_visible()
    assert service.submit(notice(3))["action"] == "tag"
    page.reload()
    expect(page.locator(".standing")).to_contain_text("lacked a mark")
    page.get_by_label("Do not ask for the phone number").check()
    press(page, "Set verdict")
    expect(page.locator(".terms")).not_to_contain_text("phone number")
    expect(page.get_by_label("Do not ask for the phone number")).to_be_checked()
    assert service.submit(notice(4))["action"] == "hold"


def test_on_a_phone_batches_are_merged_and_a_mail_is_tried_and_no_page_is_too_wide(service, page):
    long = {"Subject": "W" * 300, "From": f"{'w' * 100}@example.org"}
    for number in range(3):
        first, second = service.submit(copy(1, number, **long)), service.submit(copy(2, number))
    page.set_viewport_size({"width": 360, "height": 700})

    def fits():
        page.wait_for_load_state()
        return page.evaluate("document.documentElement.scrollWidth") <= 360

    for path in (
        "/",
        "/batches",
        "/search?q=www",
        f"/mails/{first['mail_id']}",
        f"/batches/{first['batch_id']}",
    ):
        page.goto(f"{service.base_url}{path}")
        assert fits(), path
    page.get_by_role("link", name="Merge with another").click()
    page.locator("#choices").get_by_role("link", name="Merge…").click()
    expect(page.locator("main")).to_contain_text("one batch of 6 mails")
    assert fits()
    press(page, "Merge")
    expect(page.locator(".id")).to_have_text(second["batch_id"])

    page.get_by_role("link", name="Try a mail").click()
    page.wait_for_load_state()
    for content, answer in (
        (b"no mail", "This is not a mail"),
        (copy(1, 9, **long), "join a batch of 6 mails"),
    ):
        page.set_input_files(
            "[type=file]", {"name": "a.eml", "mimeType": "message/rfc822", "buffer": content}
        )
        expect(page.locator("#result")).to_contain_text(answer)
    assert fits()
    assert service.read(f"/v1/batches/{second['batch_id']}")["size"] == 6


def test_an_empty_overview_says_how_to_send_mail_and_then_shows_it_unasked(service, page):
    page.clock.install()
    page.goto(str(service.base_url))
    expect(page.locator("main")).to_contain_text(f"--data-binary @mail.eml '{service.base_url}/v1/mails")
    for number in range(2):
        service.submit(copy(1, number, Subject="Spring sale"))
    page.clock.fast_forward(6000)
    expect(page.get_by_role("link", name="Spring sale").first).to_be_visible()


def test_a_report_is_one_file_in_which_mail_stays_text(page, tmp_path):
    sale = [
        copy(1, number, Subject="Spring sale", Date="Mon, 02 Mar 2020 11:00:00 +0100") for number in (1, 2)
    ]
    (tmp_path / "box").write_bytes(mbox([*map(hostile, range(4)), *sale, note(1)]))
    assert run("scan", "box", "--report", "box.html", cwd=tmp_path).returncode == 0
    requests = []
    page.on("request", lambda request: requests.append(request.url))

    page.goto((tmp_path / "box.html").as_uri())
    rows = page.locator("#batches tbody tr:visible")
    expect(rows).to_contain_text([SHOWN, "2020-03-02 10:00"])
    page.get_by_label("Filter the batches").fill("bait.example")
    expect(rows).to_have_count(1)
    page.get_by_role("link", name=SHOWN).click()
    expect(page.locator("h1:visible")).to_have_text(SHOWN)
    expect(page.locator("article:visible")).to_contain_text(MARKUP)
    expect(page.locator("article:visible")).to_contain_text("box#4")
    expect_only_text(page)
    assert requests == [(tmp_path / "box.html").as_uri()]
