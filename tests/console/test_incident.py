"""An incident in Chromium: by keyboard, at a phone's width, with two workers, under a path behind nginx."""

import json
import re
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from benchmarks.servers import running
from made_up import copy, mbox, note
from servers import free_port, run

PAGE = Path(__file__).parents[2] / "docs/console.md"
SUBJECT = "Invoice <script>alert(1)</script> overdue"
SETTINGS = """
streams = ["default", "outbound"]
alert_recipients = 3
store_timeout = 20
rules = [{name = "users", action = "hold", min_spam_reports = 2, verdict_for = "1d"}]
tokens = [
  {token = "day-shift-token", role = "admin", name = "day shift"},
  {token = "tenant-token", role = "admin", name = "tenant", streams = ["outbound"]},
]
"""
NGINX = """
daemon off; master_process off; pid {folder}/pid; error_log {folder}/log;
events {{}}
http {{
  access_log off; client_body_temp_path {folder}; proxy_temp_path {folder};
  fastcgi_temp_path {folder}; uwsgi_temp_path {folder}; scgi_temp_path {folder};
  server {{
    listen 127.0.0.1:{port} ssl; ssl_certificate {folder}/cert; ssl_certificate_key {folder}/key;
    proxy_bind 127.0.0.2;
    {location}
  }}
}}
"""


@pytest.fixture
def site(serve, store, browser, tmp_path):
    if not shutil.which("nginx") or not shutil.which("openssl"):
        pytest.skip("needs nginx and openssl on the PATH")
    documented = {
        kind: re.search(rf"```{kind}\n(.*?)```", PAGE.read_text(), re.DOTALL)[1] for kind in ("toml", "nginx")
    }
    (tmp_path / "settings.toml").write_text(documented["toml"].replace("127.0.0.1", "127.0.0.2") + SETTINGS)
    service, port = serve("--store", store, "--workers", "2", "--config", "settings.toml"), free_port()
    service.headers["Authorization"] = "Bearer day-shift-token"
    certificate = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout key -out cert"
    subprocess.run(certificate.split(), cwd=tmp_path, check=True, capture_output=True)
    location = documented["nginx"].replace("8425", str(service.port))
    (tmp_path / "nginx.conf").write_text(NGINX.format(folder=tmp_path, port=port, location=location))
    troubles = []
    with (
        running(["nginx", "-e", "stderr", "-c", str(tmp_path / "nginx.conf")], port),
        browser.new_context(ignore_https_errors=True, viewport={"width": 360, "height": 700}) as context,
    ):
        context.on("weberror", troubles.append)
        context.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
        context.on("request", lambda request: "/mailflock/" in request.url or troubles.append(request.url))
        yield SimpleNamespace(
            service=service, url=f"https://127.0.0.1:{port}/mailflock", tab=context.new_page
        )
    assert troubles == []


def use(page, name, role="button"):
    """By keyboard, and then the next page must fit."""
    with page.expect_navigation():
        page.get_by_role(role, name=name).first.press("Enter")
    # Playwright may report the load before the style sheet has come.
    page.evaluate("document.readyState == 'complete' || new Promise(done => addEventListener('load', done))")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360, page.url


def signed_in(site, token="day-shift-token", page=None):
    page = page or site.tab()
    page.goto(f"{site.url}/")
    page.get_by_label("Admin token").fill(token)
    use(page, "Sign in")
    return page


def phish(service, number, **envelope):
    return service.submit(copy(1, number, Subject=SUBJECT), queue_id=f"Q{number}", **envelope)


def test_from_the_first_alert_to_the_report(site):
    service = site.service
    sent = [phish(service, number, recipients=f"user{number}@example.org") for number in range(3)]
    for number in range(2):
        service.post(
            f"/v1/mails/{sent[number]['mail_id']}/reports", json={"kind": "spam", "reporter": f"user{number}"}
        )
    batch = phish(service, 3)["batch_id"]
    for number in range(3):
        service.submit(copy(2, number), stream="outbound", user="desk@example.org")

    page = signed_in(site)
    expect(page.locator(".top")).to_contain_text("Signed in as day shift")
    expect(page.locator("#decisions")).to_contain_text("the account can still send")
    use(page, "Stop the account", "link")
    page.get_by_label("Reject").press("Space")
    use(page, "Set verdict")
    assert service.submit(note(1), stream="outbound", user="desk@example.org")["action"] == "reject"

    use(page, "Overview", "link")
    expect(page.locator("#decisions")).not_to_contain_text("desk@example.org")
    use(page, "Review the batch", "link")
    expect(page.locator("#evidence")).to_contain_text("2 reported as spam")
    page.get_by_label("outbound").press("Space")
    use(page, "Set verdict")
    assert phish(service, 4, stream="outbound")["action"] == "hold"
    expect(page.locator("#trail")).to_contain_text("day shift from 127.0.0.1")
    use(page, "Recall what was delivered", "link")
    expect(page.locator("#recall")).to_contain_text(f"mailflock recall {batch} --undo --yes")
    expect(page.locator("#recipients tbody tr").first).to_contain_text("delivered, can be recalled")

    use(page, "Held mail", "link")
    use(page, "its batch", "link")
    expect(page.locator("#release")).to_contain_text(f"mailflock release {batch} --delete")
    use(page, "Back to the batch", "link")
    use(page, "Incident report", "link")
    page.emulate_media(media="print")
    expect(page.locator("h1")).to_contain_text(SUBJECT)
    expect(page.locator("main")).to_contain_text("user2@example.org")
    expect(page.locator("nav")).to_be_hidden()
    page.emulate_media(media="screen")

    page.keyboard.type("/user1@example.org")
    use(page, "Search")
    expect(page.locator("#mails h2")).to_have_text("1 mail")
    with page.expect_navigation():
        page.locator("#mails tbody a").first.press("Enter")
    expect(page.locator(".summary")).to_contain_text(f"It joined with a score of {sent[1]['score']:+.2f}")
    use(page, "Common blocks", "link")
    page.get_by_label("Text").fill("This mail comes from outside the company.")
    use(page, "Add")
    use(page, "Remove")
    use(page, "Overview", "link")
    expect(page.locator("main")).to_contain_text("Nothing needs a decision now")
    use(page, "Audit trail", "link")
    expect(page.locator("#audit")).to_contain_text("Removed a common block")


def test_a_double_click_acts_once_and_a_stale_tab_does_nothing(site):
    service, page, stale = site.service, signed_in(site), site.tab()
    batch = [phish(service, number) for number in range(3)][-1]["batch_id"]
    for each in (page, stale):
        each.goto(f"{site.url}/batches/{batch}")
    page.get_by_label("Hold").check()
    page.get_by_label("Note").fill("scam")
    page.get_by_label("Expires").select_option("In a day")
    twice = """async form => {
        const body = new URLSearchParams(new FormData(form));
        const post = () => fetch(form.action, {method: "POST", body});
        await Promise.all([post(), post()]);
    }"""
    page.locator("form:has(.actions)").evaluate(twice)
    use(page, "Set verdict")
    expect(page.locator(".notice")).to_contain_text("The verdict is set")
    verdict = service.read(f"/v1/batches/{batch}")["verdict"]
    use(page, "Set verdict")
    again = service.read(f"/v1/batches/{batch}")["verdict"]
    assert (again["note"], again["expires_at"]) == ("scam", verdict["expires_at"])

    stale.get_by_label("Allow").check()
    use(stale, "Set verdict")
    expect(stale.locator("#problem")).to_contain_text("day shift from 127.0.0.1 changed the verdict")
    use(page, "Lift verdict")
    lifted = page.url
    page.locator(".notice form").evaluate(twice)
    use(page, "Undo")
    assert [each["event"] for each in service.read("/v1/audit")["items"]] == [
        "undone",
        "lifted",
        "set",
        "set",
    ]
    page.goto(lifted)
    expect(page.locator(".notice")).to_have_count(0)


@pytest.mark.parametrize("store", ["redis"], indirect=True)
def test_signing_out_leaves_the_next_person_nothing(site):
    phish(site.service, 1)
    page, other = signed_in(site), site.tab()
    other.goto(f"{site.url}/search?q=overdue")
    page.get_by_label("Search").fill("secretword")
    use(page, "Search")
    use(page, "Try a mail", "link")
    page.get_by_label("Paste").fill("secretword is no mail")
    page.get_by_role("button", name="Find its batch").press("Enter")
    expect(page.locator("#result")).to_contain_text("not a mail")
    expect(page.get_by_label("Paste")).to_have_value("secretword is no mail")
    use(page, "Sign out")
    expect(other.get_by_label("Admin token")).to_be_visible()

    signed_in(site, "tenant-token", page)
    for _ in range(4):
        page.go_back()
        expect(page.locator(".top")).to_contain_text("Signed in as tenant")
        assert "secretword" not in page.content() + json.dumps(
            page.locator("input, textarea").evaluate_all("all => all.map(each => each.value)")
        )


@pytest.mark.parametrize("store", ["sqlite"], indirect=True)
def test_the_same_file_is_tried_afresh(site, tmp_path):
    page = signed_in(site)
    use(page, "Try a mail", "link")
    (tmp_path / "a.eml").write_bytes(copy(1, 9, Subject=SUBJECT))
    for number, answer in enumerate(("open a new batch", "join a batch of 1 mail")):
        page.set_input_files("[type=file]", tmp_path / "a.eml")
        expect(page.locator("#result")).to_contain_text(answer)
        expect(page.locator("[type=file]")).to_have_value("")
        phish(site.service, number)


def test_a_scans_report_finds_any_mail_and_names_the_files_that_it_could_not_read(browser, tmp_path):
    (tmp_path / "box").write_bytes(
        mbox([*(copy(1, number) for number in range(70)), note(1, Subject=SUBJECT)])
    )
    (tmp_path / "broken").write_bytes(b"no mail")
    assert run("scan", "box", "broken", "--report", "box.html", cwd=tmp_path, window_size=30).returncode == 0
    with browser.new_context() as context:
        page = context.new_page()
        page.goto((tmp_path / "box.html").as_uri())
        expect(page.locator("#unread")).to_contain_text("broken")
        for text, file in (("script overdue", "box#71"), ("box#17", "box#17")):
            page.get_by_label("Filter the batches").fill(text)
            expect(page.locator("#mails tbody tr")).to_have_count(1)
            expect(page.locator("#mails tbody")).to_contain_text(file)
