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
    search,
    signing_in,
    splitting,
)

ROUTES = (
    lists,
    search,
    batches,
    acting,
    splitting,
    mails,
    incidents,
    accounts,
    common_blocks,
    exports,
    signing_in,
    assets,
)


def add_console(app: FastAPI, *, is_demo: bool = False) -> None:
    app.state.is_demo = is_demo
    for module in ROUTES:
        app.include_router(module.router)
    app.add_exception_handler(404, no_such_page)
