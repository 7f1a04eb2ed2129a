from urllib.parse import urlsplit

import pytest
from playwright.sync_api import Page, sync_playwright

from servers import CHROMIUM, Service

_QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"


@pytest.fixture(scope="module")
def browser():
    """Playwright keeps an event loop running in this thread, so it must not outlive its own tests."""
    if not CHROMIUM:
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright, pytest.MonkeyPatch.context() as patch:
        patch.setattr(Page, "goto", _signed_in(Page.goto))
        flags = [*_QUIET.split(), "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags)


def _signed_in(goto):
    """Gives the browser the session of a service's client, if that has the service's own token."""

    def go(page, url, **options):
        if (service := Service.by_port.get(urlsplit(url).port)) and service.token:
            if not service.cookies:
                service.sign_in()
            origin = f"http://127.0.0.1:{service.port}"
            cookies = [
                {"name": name, "value": value, "url": origin} for name, value in service.cookies.items()
            ]
            page.context.add_cookies(cookies)
        return goto(page, url, **options)

    return go


@pytest.fixture
def page(browser):
    """Fails the test if a script fails or opens a dialog, or if a page wants what its policy forbids."""
    troubles = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", troubles.append)
        page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda line: "Content Security Policy" in line.text and troubles.append(line.text))
        yield page
    assert troubles == []


@pytest.fixture
def console(shared_service):
    """Like `shared_service`, with a client that posts forms as the console's own pages do."""
    return lambda *store_kind, **settings: _as_a_page(shared_service(*store_kind, **settings))


@pytest.fixture
def own_console(serve):
    """Like `serve`, with a client that posts forms as the console's own pages do."""
    return lambda **settings: _as_a_page(serve(**settings))


def _as_a_page(service):
    service.headers["Origin"] = service.origin = f"http://127.0.0.1:{service.port}"
    service.follow_redirects = True
    if service.token:
        service.sign_in()
    return service
