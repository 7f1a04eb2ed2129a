"""Routes for the settings of this host, and of the others that share its store."""

from datetime import datetime

from fastapi import APIRouter, HTTPException, Request
from pydantic import BaseModel, Field

from mailflock.server.api.parameters import refuse_unknown_parameters
from mailflock.server.web.access import SECURITY, Admitted, Caller, caller_of, coming_admin, open_to
from mailflock.server.web.locating import author_of
from mailflock.server.web.schemas.facts import Listing, moment
from mailflock.server.worker import Worker

router = APIRouter(prefix="/v1", tags=["operations"])
reloading = APIRouter(prefix="/v1", tags=["operations"])


class HostFacts(BaseModel):
    name: str
    seen_at: datetime
    differs_in: list[str] = Field(description="The settings that are not as on the host that answers.")


class Reloaded(BaseModel):
    host: str
    changed: list[str]
    need_restart: list[str] = Field(description="These differ from the file until the service is restarted.")


@router.get("/hosts")
@open_to("read")
async def list_hosts(request: Request, caller: Admitted) -> Listing[HostFacts]:
    """Lists the host that answers, and then the others that serve one of its streams."""
    hosts = await _worker_for(request, caller).hosts()
    items = [
        HostFacts(name=each.name, seen_at=moment(each.time), differs_in=each.differences(hosts[0]))
        for each in hosts
    ]
    return Listing(items=items, next_cursor=None)


@reloading.post("/reload", openapi_extra={"security": SECURITY})
async def reload_settings(request: Request) -> Reloaded:
    """Reads this host's settings again, and answers once every worker has them. A bad file changes nothing.

    It also takes an admin token that is so far only in the file, which is how that token is changed.
    """
    try:
        caller = await caller_of(request)
    except HTTPException:
        if not (coming := await coming_admin(request)):
            raise
        caller = coming
    await refuse_unknown_parameters(request, caller)
    worker = _worker_for(request, caller)
    done = await worker.reload(author_of(request, caller, "").name)
    return Reloaded(host=worker.host_name, changed=done.changed, need_restart=done.need_restart)


def _worker_for(request: Request, caller: Caller) -> Worker:
    if caller.streams is not None:
        raise HTTPException(403, "this is about the whole service, and the token is limited to streams")
    worker: Worker = request.app.state.worker
    return worker
