"""Each role against every route and page. The application lists them, so a new one is tried too."""

import html
import re
from pathlib import Path
from urllib.parse import urljoin

import pytest
from fastapi.routing import iter_route_contexts
from fastapi.testclient import TestClient

from made_up import copy
from mailflock.console.app import add_console
from mailflock.console.guard import guarded_router
from mailflock.console.sessions import PEOPLE
from mailflock.server.api.app import create_app
from mailflock.server.service import Service
from mailflock.server.web.access import roles_of
from mailflock.server.worker import Worker
from mailflock.settings import Settings
from mailflock.settings.core import ROLES

TOKENS = {f"{role}_token": f"token-of-{role}" for role in ROLES}
DOCS = ("/docs", "/docs/oauth2-redirect", "/openapi.json")
# The most that each role may ever be given, whatever a route declares.
LIMITS = {
    "anyone": r"GET /(healthz|readyz|static/{name}|sign-in)|POST /sign-(in|out)",
    "submit": r"POST /v1/mails(/bulk)?|GET /metrics",
    "report": r"POST /v1(/mails/{mail_id})?/reports|GET /metrics",
    "agent": r"\w+ /v1/agent/.*",
    "helpdesk": r"GET (/v1)?/(session|search|trace|held|mails|work(/{\w+})?|held/mails|mails/{\w+}"
    r"(/explanation)?|batches/{\w+}(/mails|/verdict)?)|POST (/v1)?/held/.*{\w+}/release",
    "read": r"GET (?!/v1/agent/).*|POST /(drop|v1/rules/preview)",
}


def application(worker):
    add_console(app := create_app(worker))
    return app


@pytest.fixture(scope="module")
def routes():
    """By method and path, the roles that each admits."""
    found = iter_route_contexts(application(Worker(Settings())).routes)
    return {
        f"{method} {each.path_format}": roles_of(each.endpoint)
        for each in found
        if each.path not in DOCS
        for method in each.methods or ()
    }


def is_api(route):
    return bool(re.match(r"\w+ /(v1/|metrics|healthz|readyz)", route))


def outcomes(service, routes):
    """Returns whether each route lets the client in, refuses its role, or asks who it is."""
    found = {}
    for route in sorted(routes, key=lambda route: route.endswith("/sign-out")):
        method, path = re.sub(r"{\w+}", "default-" + "0" * 16, route).split()
        # An agent's request may wait for work. One with an unknown parameter is only admitted.
        query = "?unknown=1" if "/agent/" in path else ""
        answer = service.request(method, path + query, headers={"Origin": str(service.base_url)})
        assert answer.status_code < 500, route
        led_to = answer.headers.get("location", "")
        if path.startswith("/sign-"):
            found[route] = "in"
        elif answer.status_code == 401 or led_to == "/sign-in":
            found[route] = "unknown"
        else:
            found[route] = "refused" if answer.status_code == 403 or (path == "/" and led_to) else "in"
    return found


def test_no_route_gives_a_role_more_than_its_job_and_the_docs_say_who_may_use_each(routes):
    given = [(role, route) for route, roles in routes.items() for role in roles if role != "admin"]
    assert [(role, route) for role, route in given if not re.fullmatch(LIMITS[role], route)] == []
    assert {"GET /search", "GET /v1/mails", "GET /held"} <= {
        route for role, route in given if role == "helpdesk"
    }
    page = (Path(__file__).parents[2] / "docs/api.md").read_text()
    documented = dict(re.findall(r"^\| `(\w+ /\S+)` \| (.*?) \|", page, re.MULTILINE))
    declared = {route: ", ".join(roles[:-1]) or "admin" for route, roles in routes.items() if is_api(route)}
    assert declared == {route: documented.get(route) for route in declared}


@pytest.mark.parametrize("role", [*ROLES, "wrong", None])
def test_each_role_is_admitted_where_it_is_named_and_nowhere_else(shared_service, routes, role):
    service = shared_service(**TOKENS)
    if role:
        service.headers["Authorization"] = f"Bearer token-of-{role}"
        assert service.sign_in(f"token-of-{role}").status_code == (303 if role in PEOPLE else 403)

    def expected(route):
        is_known = role in (ROLES if is_api(route) else PEOPLE)
        is_named = "anyone" in routes[route] or (is_known and role in routes[route])
        return "in" if is_named else "refused" if is_known else "unknown"

    assert outcomes(service, routes) == {route: expected(route) for route in routes}


def test_with_no_token_set_a_user_of_the_host_can_only_post(service, routes):
    service.forget_token()
    allowed = "|".join(LIMITS[role] for role in ("anyone", "submit", "report"))
    assert outcomes(service, routes) == {
        each: "in" if re.fullmatch(allowed, each) else "unknown" for each in routes
    }


def test_a_route_or_page_that_names_no_role_is_the_admins():
    settings = Settings(store="memory", **TOKENS)
    app, pages = application(Worker(settings, service := Service(settings))), guarded_router()
    for router, path in ((app, "/v1/later"), (pages, "/later")):
        router.get(path)(lambda: "secret")
    app.include_router(pages)
    admitted = []
    for role in (*ROLES, "wrong"):
        headers = {"Authorization": f"Bearer token-of-{role}", "Origin": "http://127.0.0.1"}
        with TestClient(app, "http://127.0.0.1", headers=headers, follow_redirects=False) as client:
            client.post("/sign-in", data={"token": f"token-of-{role}"})
            admitted += [(role, path) for path in ("/v1/later", "/later") if client.get(path).is_success]
    service.close()
    assert admitted == [("admin", "/v1/later"), ("admin", "/later")]


@pytest.mark.parametrize("role", PEOPLE)
def test_pages_offer_only_what_their_user_may_do_and_no_form_remembers_its_text(shared_service, routes, role):
    service = shared_service(**TOKENS)
    service.headers["Authorization"] = "Bearer token-of-admin"
    batch = [service.submit(copy(1, each), user="ann", recipients="bob@example.org") for each in range(3)][
        -1
    ]["batch_id"]
    service.put(f"/v1/batches/{batch}/verdict", json={"action": "hold"}).raise_for_status()
    service.put("/v1/accounts/ann/verdict", json={"action": "hold"}).raise_for_status()
    service.post(f"/v1/batches/{batch}/confirm").raise_for_status()
    service.post("/v1/common-blocks", json={"kind": "subject_tag", "text": "[EXTERNAL]"}).raise_for_status()
    service.submit(copy(1, 3), queue_id="4Held")
    service.sign_in(f"token-of-{role}")
    forms = [
        re.sub(r"{\w+}", "[^/]+", route) for route, roles in routes.items() if {role, "anyone"} & {*roles}
    ]
    waiting, seen, faults = (
        ["/", "/search?q=bob@example.org", "/account?user=ann"][: 2 + (role != "helpdesk")],
        set(),
        set(),
    )
    while waiting:
        page = service.get(address := waiting.pop(), follow_redirects=True)
        if not page.is_success:
            faults.add(f"a link to {address}")
            continue
        for link in re.findall(r'<a [^>]*href="(/[^"#]*)', page.text):
            if (kind := re.sub(r"[0-9a-f]{16}|=[^&]*", "", link)) not in seen:
                seen.add(kind)
                waiting.append(html.unescape(link))
        for form, inside in re.findall(r"<form([^>]*)>(.*?)</form>", page.text, re.DOTALL):
            path = urljoin(page.url.path, "".join(re.findall(r' action="([^"?#]*)', form)))
            wanted = f"{'POST' if 'post' in form else 'GET'} {path}"
            if not any(re.fullmatch(each, wanted) for each in forms):
                faults.add(f"{wanted} on {page.url.path}")
            fields = re.findall(
                r'<(?:textarea|input(?![^>]*type="(?:hidden|checkbox|radio|file)"))[^>]*>', inside
            )
            if any('autocomplete="off"' not in form + each for each in fields):
                faults.add(f"the form for {path} remembers its text")
    assert (faults, "/mails/default-" in seen) == (set(), True)
