import re
from pathlib import Path

import pytest

import settings_reference
from mailflock.server.api.app import create_app
from mailflock.server.worker import Worker
from mailflock.settings.loading import Settings

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("models/*.md")]


def test_the_settings_page_is_current():
    assert settings_reference.PAGE.read_text() == settings_reference.current_page(), (
        settings_reference.__doc__
    )


def test_every_route_is_documented():
    paths, page = create_app(Worker(Settings())).openapi()["paths"], (ROOT / "docs/api.md").read_text()
    routes = [f"`{method.upper()} {path}`" for path, methods in paths.items() for method in methods]
    assert routes
    assert [route for route in routes if route not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
    assert [each for each in targets if not (page.parent / each).exists()] == []
