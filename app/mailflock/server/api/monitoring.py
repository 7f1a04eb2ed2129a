"""Routes for monitoring."""

from datetime import datetime
from functools import partial

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel, Field

from mailflock.features.models.published import CONFIGURED
from mailflock.server.api.parameters import refuse_unknown_parameters
from mailflock.server.web.access import Admitted, open_to
from mailflock.server.web.locating import service_of
from mailflock.server.web.schemas.facts import Listing, moment

router = APIRouter(tags=["operations"])


class ModelFacts(BaseModel):
    number: int = Field(description="0 is the model that the settings name.")
    in_use: bool = Field(description="By the worker that answers.")
    refused: bool = Field(description="It should be in use, but is damaged or not for this version.")
    note: str
    published_at: datetime | None = None
    by: str | None = None
    replaced: int | None = Field(None, description="The model that a rollback from this one leads to.")


@router.get("/healthz")
@open_to("anyone")
async def alive() -> dict[str, str]:
    """Shows that the process answers. It needs no token."""
    return {"status": "ok"}


@router.get("/readyz")
@open_to("anyone")
async def ready(request: Request) -> dict[str, str]:
    """Shows that the store answers too, so that verdicts are enforced. It needs no token.

    If it takes no new mail, `status` is `read_only` and `detail` says why.
    """
    service = service_of(request)
    await service.run(service.streams[0].window.counts, may_shed=False)
    refusal = await service.write_refusal()
    return {"status": "read_only", "detail": refusal} if refusal else {"status": "ok"}


@router.get("/metrics", response_class=PlainTextResponse)
@open_to("submit", "report", "read")
async def metrics(request: Request, caller: Admitted) -> Response:
    """Returns the metrics in Prometheus's text format. A token sees only its own streams."""
    service = service_of(request)
    expose = partial(
        service.metrics.exposition, caller.streams, is_writable=not await service.write_refusal()
    )
    exposition = await service.run(expose, may_shed=False)
    return Response(exposition, media_type=CONTENT_TYPE_LATEST)


@router.get("/v1/models", dependencies=[Depends(refuse_unknown_parameters)])
@open_to("read")
async def list_models(request: Request, caller: Admitted) -> Listing[ModelFacts]:
    """Lists the published models, the latest first, and then the one that the settings name."""
    service = service_of(request)
    await service.run(service.detector.refresh_model)
    in_use = service.detector.in_use
    published = [
        ModelFacts(
            number=each.number,
            in_use=each.number == in_use.number,
            refused=each.number in in_use.refusals,
            note=each.note if caller.streams is None else "",
            published_at=moment(each.time),
            by=each.by if caller.streams is None else None,
            replaced=each.replaced,
        )
        for each in reversed(in_use.catalogue.publications)
    ]
    name = str(service.settings.model or "default")
    configured = ModelFacts(number=CONFIGURED, in_use=in_use.number == CONFIGURED, refused=False, note=name)
    return Listing(items=[*published, configured], next_cursor=None)
