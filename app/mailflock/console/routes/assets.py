"""Serves the style sheet, the script and the icon."""

from importlib.resources import files

from fastapi import HTTPException, Request, Response
from xxhash import xxh3_64_hexdigest

from mailflock.console.guard import guarded_router
from mailflock.server.web.access import open_to

router = guarded_router(needs_store=False)

_TYPES = {"console.css": "text/css", "console.js": "text/javascript", "icon.svg": "image/svg+xml"}
_CONTENT = {name: files("mailflock.console").joinpath("static", name).read_bytes() for name in _TYPES}


@router.get("/static/{name}")
@open_to("anyone")
async def asset(request: Request, name: str) -> Response:
    if name not in _CONTENT:
        raise HTTPException(404, f"there is no file {name!r}")
    headers = {"Cache-Control": "no-cache", "ETag": f'"{xxh3_64_hexdigest(_CONTENT[name])}"'}
    if request.headers.get("if-none-match") == headers["ETag"]:
        return Response(None, 304, headers)
    return Response(_CONTENT[name], 200, headers, _TYPES[name])
