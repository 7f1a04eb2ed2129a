"""Routes for monitoring."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST

from mailflock.api.access import AnyCaller
from mailflock.api.service import service_of

router = APIRouter(tags=["operations"])


@router.get("/healthz")
async def alive() -> dict[str, str]:
    """The process answers. Needs no token."""
    return {"status": "ok"}


@router.get("/readyz")
async def ready(request: Request) -> dict[str, str]:
    """The store answers too. Needs no token."""
    service = service_of(request)
    await service.run(service.streams[0].window.counts)
    return {"status": "ok"}


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(request: Request, caller: AnyCaller) -> Response:
    """In Prometheus's text format. A token sees only its own streams."""
    service = service_of(request)
    exposition = await service.run(lambda: service.metrics.exposition(caller.may_use), may_shed=False)
    return Response(exposition, media_type=CONTENT_TYPE_LATEST)
