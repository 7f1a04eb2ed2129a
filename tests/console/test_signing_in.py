import json
import re
import time

from made_up import copy
from mailflock import Settings
from mailflock.console import app as console_app
from mailflock.console import sessions


def console_routes():
    routes = [route for module in console_app.ROUTES for route in module.router.routes]
    return [(*route.methods, re.sub(r"\{.*\}", "default-" + "0" * 16, route.path)) for route in routes]


def test_no_page_or_form_works_without_an_admin_session(console):
    service = console(admin_token="admin-token", submit_token="submit-token")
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
        assert service.request(method, path).url.path == "/sign-in", path


def test_a_session_holds_no_token_works_on_another_worker_and_not_for_the_api(console):
    first, other, rekeyed = (
        console(admin_token=each) for each in ("admin-token", "admin-token", "a-new-token")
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


def test_a_session_ends_and_cannot_be_lengthened():
    submit, admin = tokens = Settings(admin_token="admin-token", submit_token="submit-token").all_tokens
    old = sessions.new_session(admin, time.time() - sessions.SESSION_SECONDS - 1)
    assert sessions.token_of(sessions.new_session(admin, time.time()), tokens) == admin
    for session in (old, "9" + old, sessions.new_session(submit, time.time()), "", "é.é"):
        assert sessions.token_of(session, tokens) is None


def test_a_token_for_one_stream_sees_and_changes_nothing_of_another(console):
    tokens = [{"token": f"token-of-{name}", "role": "admin", "streams": [name]} for name in ("red", "blue")]
    service = console(streams="red,blue", tokens=json.dumps(tokens))
    service.headers["Authorization"] = "Bearer token-of-red"
    for number in range(2):
        answer = service.submit(copy(1, number, Subject="Secret"), stream="red", queue_id="ABC123")
    del service.headers["Authorization"]
    assert "“blue”" in service.post("/sign-in", data={"token": "token-of-blue"}).text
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
    for wanted in ("ABC123", answer["batch_id"], "secr"):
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
