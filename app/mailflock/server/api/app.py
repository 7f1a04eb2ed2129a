"""The ASGI application of one worker."""

from importlib.metadata import version

from fastapi import Depends, FastAPI
from fastapi_offline import FastAPIOffline
from starlette.types import Lifespan

from mailflock.server.api import (
    accounts,
    agent,
    alerts,
    batches,
    common_blocks,
    corrections,
    evidence,
    explanations,
    hosts,
    incidents,
    mails,
    monitoring,
    trace,
    verdicts,
    work,
)
from mailflock.server.api.parameters import refuse_unknown_parameters
from mailflock.server.api.submitting import bulk, posting
from mailflock.server.web import problems
from mailflock.server.web.access import RefuseForeignSites, caller_of
from mailflock.server.web.guesses import Guesses
from mailflock.server.worker import Worker

_CHECKED = (
    *(bulk, mails, trace, batches, explanations, verdicts, accounts),
    *(evidence, incidents, work, agent, alerts, corrections, common_blocks, hosts),
)


def create_app(worker: Worker, lifespan: Lifespan[FastAPI] | None = None) -> FastAPI:
    settings = worker.settings
    # The offline variant serves the scripts of /docs itself, so the page loads nothing from outside.
    app: FastAPI = FastAPIOffline(
        title="mailflock",
        summary="Says which batch each mail belongs to.",
        version=version("mailflock"),
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        telemetry={"tracing": False, "metrics": False, "logs": False},
        generate_unique_id_function=lambda route: route.name,
        responses=problems.DOCUMENTED,
        lifespan=lifespan,
        root_path=settings.path_prefix,
    )
    app.state.worker = worker
    app.state.guesses = Guesses()
    # These two call `caller_of` themselves. For a post, that is cheaper.
    app.include_router(posting.router)
    app.include_router(hosts.reloading)
    app.router.dependencies.append(Depends(caller_of))  # For every route and page that is added from here on.
    for module in _CHECKED:
        app.include_router(module.router, dependencies=[Depends(refuse_unknown_parameters)])
    app.include_router(monitoring.router)
    problems.answer_errors_with_problems(app)
    app.add_middleware(RefuseForeignSites, settings)
    return app
