"""Says which pages and forms a user may use, so that a page offers no others."""

from fastapi import Request

from mailflock.server.web.access import STRANGER, roles_of


def may(request: Request, path: str, method: str = "GET") -> bool:
    """Says whether the user's role admits them to a page, or with POST, to a form."""
    role, path = getattr(request.state, "caller", STRANGER).role, path.partition("?")[0]
    pages = (
        each for each in request.app.state.pages if method in each.methods and each.path_regex.match(path)
    )
    return bool((page := next(pages, None)) and role in roles_of(page.endpoint))


def home_of(request: Request) -> str:
    """Returns the page at which the user's work starts."""
    return next((each for each in ("/", "/trace", "/search") if may(request, each)), "/")
