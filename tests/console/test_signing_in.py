import json
import re
import signal

import pytest
from playwright.sync_api import expect

from made_up import copy

CUSTOMERS = {
    "streams": "shared,crimson,blue",
    "admin_token": "admin-token",
    "tokens": json.dumps(
        [
            {"token": f"token-of-{name}", "role": "admin", "streams": ["shared", name]}
            for name in ("crimson", "blue")
        ]
    ),
}


def sign_in(page, token):
    page.get_by_label("token").fill(token)
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()


def beside(first, other):
    """Makes a second service look like another host behind the first one's address."""
    other.headers.update({"Host": first.origin.removeprefix("http://"), "Origin": first.origin})
    other.cookies = dict(first.cookies)
    return other


def test_a_session_holds_no_token_works_on_another_worker_and_not_for_the_api(own_console):
    first, other, rekeyed = (
        own_console(admin_token=each) for each in ("admin-token", "admin-token", "a-new-token")
    )
    assert "is wrong" in first.post("/sign-in", data={"token": "é"}).text
    first.get("/model")
    answer = first.post("/sign-in", data={"token": "admin-token"})
    cookie = answer.history[0].headers["set-cookie"]
    assert (answer.url.path, "HttpOnly" in cookie, "admin-token" in cookie) == ("/model", True, False)
    assert [beside(first, each).get("/").url.path for each in (other, rekeyed)] == ["/", "/sign-in"]
    assert first.get("/v1/batches").status_code == 401
    name = cookie.partition("=")[0].replace("session", "next")
    for elsewhere in ("//other.example", "/\\other.example", "/\t/other.example", "https://other.example"):
        first.cookies = {name: elsewhere}
        assert first.sign_in("admin-token").headers["location"] == "/"


def test_signing_out_kills_a_copied_cookie_on_every_worker(own_console, store):
    first, other = (own_console(store=store, admin_token="admin-token") for _ in range(2))
    first.post("/sign-in", data={"token": "admin-token"})
    assert beside(first, other).get("/").url.path == "/"
    first.post("/sign-out")
    assert other.get("/").url.path == "/sign-in"


def test_signing_out_while_the_store_is_busy_works_and_says_what_is_left(own_console, redis_server, page):
    service = own_console(store=redis_server.url, admin_token="admin-token", store_timeout="1s")
    page.goto(service.origin)
    sign_in(page, "admin-token")
    redis_server.process.send_signal(signal.SIGSTOP)
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("alert")).to_contain_text("signed out in this browser", timeout=30_000)
    redis_server.process.send_signal(signal.SIGCONT)
    page.goto(service.origin)
    expect(page.get_by_label("token")).to_be_visible()


def test_two_consoles_on_one_host_keep_their_own_sessions(console, page):
    consoles = console(**CUSTOMERS), console("redis", **CUSTOMERS)
    for each in consoles:
        page.goto(each.origin)
        sign_in(page, "admin-token")
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("token")).to_be_visible()
    page.goto(consoles[0].origin)
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()


@pytest.mark.parametrize("is_next_signed_in", [False, True])
def test_back_shows_the_next_customer_nothing_of_the_one_before(console, browser, is_next_signed_in):
    service = console(**CUSTOMERS)
    service.headers["Authorization"] = "Bearer admin-token"
    batch = [service.submit(copy(1, number), stream="crimson") for number in range(2)][-1]["batch_id"]

    def assert_nothing_is_left():
        page.wait_for_load_state()
        typed = [each.input_value() for each in page.locator("textarea").all()]
        assert not re.search("crimson|secretword", page.content() + repr(typed)), page.url

    # The console's script only tidies up sooner. Nothing may depend on it.
    with browser.new_context(java_script_enabled=False) as context:
        (page := context.new_page()).goto(f"{service.origin}/batches/{batch}")
        sign_in(page, "token-of-crimson")
        assert page.url.endswith(batch), "a link leads to its page once its reader has signed in"
        page.goto(f"{service.origin}/common-blocks")
        page.locator("textarea").fill("secretword")
        page.get_by_role("link", name="Batches").first.click()
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_label("token")).to_be_visible()
        if is_next_signed_in:
            sign_in(page, "token-of-blue")
        for _ in range(3 + is_next_signed_in):
            page.go_back()
            assert_nothing_is_left()
        if not is_next_signed_in:
            assert page.url == f"{service.origin}/sign-in"
            sign_in(page, "token-of-blue")
            assert page.url == f"{service.origin}/"
            assert_nothing_is_left()


def test_a_token_for_one_stream_sees_and_changes_nothing_of_another(own_console):
    tokens = [{"token": f"token-of-{name}", "role": "admin", "streams": [name]} for name in ("red", "blue")]
    service = own_console(streams="red,blue", tokens=json.dumps(tokens))
    service.headers["Authorization"] = "Bearer token-of-red"
    for number in range(2):
        answer = service.submit(copy(1, number, Subject="Secret"), stream="red", queue_id="ABC123")
    service.headers["Authorization"] = "Bearer token-of-blue"
    assert not re.search(r'"red"|^mailflock_post_seconds', service.get("/metrics").text, re.MULTILINE)
    assert service.read("/v1/mails", q="Secret")["items"] == []
    del service.headers["Authorization"]
    assert "“blue”" in service.post("/sign-in", data={"token": "token-of-blue"}).text
    assert "How it was trained" not in service.get("/model").text
    batch = f"/batches/{answer['batch_id']}"
    for path in (
        "/?stream=red",
        "/mails.csv?stream=red",
        batch,
        f"{batch}/mails.csv",
        f"/mails/{answer['mail_id']}",
    ):
        assert service.get(path).status_code == 403, path
    assert service.post(f"{batch}/verdict", data={"action": "reject"}).status_code == 403
    for wanted in ("ABC123", answer["batch_id"], "secret"):
        assert "Secret" not in service.get("/search", params={"q": wanted}).text


def test_forms_from_other_sites_are_refused_and_pages_cannot_be_framed(console):
    service = console()
    batch = service.submit(copy(1, 1))["batch_id"]
    del service.headers["Origin"]
    foreign = [{}, {"Origin": "null"}, {"Origin": "https://other.example"}]
    for headers in [*foreign, {"Origin": service.origin, "Sec-Fetch-Site": "same-site"}]:
        assert (
            service.post(f"/batches/{batch}/verdict", data={"action": "hold"}, headers=headers).status_code
            == 403
        )
    assert service.read(f"/v1/batches/{batch}")["verdict"] is None
    for path in ("/", "/batches/nowhere", "/batches.csv"):
        policy = service.get(path).headers["content-security-policy"]
        assert {"default-src 'none'", "frame-ancestors 'none'"} <= set(policy.split("; "))
        assert "unsafe" not in policy
