"""Adding the console to a worker's application."""

from fastapi import FastAPI

from mailflock.console.routes import (
    acting,
    assets,
    batches,
    exports,
    lists,
    mails,
    search,
    signing_in,
    splitting,
)

ROUTES = (lists, search, batches, acting, splitting, mails, exports, signing_in, assets)


def add_console(app: FastAPI, *, is_demo: bool = False) -> None:
    app.state.is_demo = is_demo
    for module in ROUTES:
        app.include_router(module.router)
