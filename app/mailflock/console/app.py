"""Adds the console to a worker's application."""

from fastapi import FastAPI

from mailflock.console.guard import no_such_page
from mailflock.console.routes import (
    accounts,
    acting,
    assets,
    batches,
    common_blocks,
    exports,
    incidents,
    lists,
    mails,
    reports,
    search,
    signing_in,
    splitting,
    work,
)

ROUTES = (
    lists,
    reports,
    search,
    batches,
    acting,
    splitting,
    mails,
    incidents,
    work,
    accounts,
    common_blocks,
    exports,
    signing_in,
    assets,
)


def add_console(app: FastAPI, *, is_demo: bool = False) -> None:
    app.state.is_demo = is_demo
    routers = [*(module.router for module in ROUTES), signing_in.storeless_router]
    app.state.pages = [route for router in routers for route in router.routes]
    for router in routers:
        app.include_router(router)
    app.add_exception_handler(404, no_such_page)
