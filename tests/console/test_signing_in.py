import asyncio
import json
import re

from made_up import copy
from mailflock.console import app as console_app
from mailflock.server.web.guesses import Guesses
from mailflock.settings.loading import Settings


def console_routes():
    routes = [route for module in console_app.ROUTES for route in module.router.routes]
    return [(*route.methods, re.sub(r"\{.*\}", "default-" + "0" * 16, route.path)) for route in routes]


def test_no_page_or_form_works_without_an_admin_session(own_console):
    service = own_console(admin_token="admin-token", submit_token="submit-token")
    for token, said in (
        ("wrong-token", "is wrong"),
        ("submit-token", "needs an admin token"),
        ("é", "is wrong"),
    ):
        refused = service.post("/sign-in", data={"token": token})
        assert (refused.status_code, said in refused.text, dict(service.cookies)) == (403, True, {})
    guarded = [each for each in console_routes() if not each[1].startswith(("/sign-", "/static/"))]
    assert len(guarded) > 20
    for method, path in guarded:
        assert service.request(method, path + "?user=a" * ("account" in path)).url.path == "/sign-in", path


def test_a_session_holds_no_token_works_on_another_worker_and_not_for_the_api(own_console):
    first, other, rekeyed = (
        own_console(admin_token=each) for each in ("admin-token", "admin-token", "a-new-token")
    )
    answer = first.post("/sign-in", data={"token": "admin-token", "next": "/model"})
    cookie = answer.history[0].headers["set-cookie"]
    assert (answer.url.path, "HttpOnly" in cookie, "admin-token" in cookie) == ("/model", True, False)
    other.cookies = rekeyed.cookies = first.cookies
    assert (other.get("/").url.path, rekeyed.get("/").url.path) == ("/", "/sign-in")
    assert first.get("/v1/batches").status_code == 401
    for elsewhere in ("//other.example", "/\\other.example", "/\t/other.example", "https://other.example"):
        assert (
            first.get("/sign-in", params={"next": elsewhere}, follow_redirects=False).headers["location"]
            == "/"
        )


def test_signing_out_kills_a_copied_cookie_on_every_worker(own_console, store):
    first, other = (own_console(store=store, admin_token="admin-token") for _ in range(2))
    first.post("/sign-in", data={"token": "admin-token"})
    other.cookies = dict(first.cookies)
    assert other.get("/").url.path == "/"
    first.post("/sign-out")
    assert other.get("/").url.path == "/sign-in"


def test_wrong_tokens_are_slowed_and_lock_nobody_out(monkeypatch):
    tokens, guesses, waits = (
        Settings(admin_token="admin-token", submit_token="in-use-token").all_tokens,
        Guesses(),
        [],
    )

    async def sleep(seconds):
        waits.append(seconds)

    def tried(given, address="192.0.2.1"):
        waits.clear()
        return bool(asyncio.run(guesses.token_among(tokens, given, address))), sum(waits)

    monkeypatch.setattr(asyncio, "sleep", sleep)
    assert tried("in-use-token") == (True, 0)
    assert [tried(f"guess{number}") for number in range(40)][::39] == [(False, 0), (False, 3)]
    assert [tried("in-use-token"), tried("admin-token", "192.0.2.2"), tried("admin-token")] == [
        (True, 0),
        (True, 0),
        (True, 3),
    ]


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
