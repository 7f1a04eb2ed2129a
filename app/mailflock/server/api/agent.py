"""The routes of `mailflock agent`. The service opens no connection to it, and tells it only ids."""

import dataclasses
from collections import defaultdict
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request
from msgspec.structs import replace

from mailflock.engine.ids import ID_BYTES
from mailflock.engine.member import Ruling
from mailflock.features.customers.routing import by_stream
from mailflock.features.incidents import claiming, strays
from mailflock.features.incidents.agents import note_contact
from mailflock.features.incidents.held_mail import still_held_in
from mailflock.features.incidents.work import mail_of
from mailflock.reading.limits import too_large
from mailflock.server.api.submitting.posted_mail import PostedMail, from_json
from mailflock.server.service import Service, json_room
from mailflock.server.web.access import Admitted, open_to
from mailflock.server.web.body import UnreadBody
from mailflock.server.web.json_body import json_body
from mailflock.server.web.locating import locate, service_of, stream_for, streams_for
from mailflock.server.web.openapi import takes
from mailflock.server.web.schemas.facts import Cursor, Limit, Listing, from_cursor, to_cursor
from mailflock.server.web.schemas.incidents import Changed
from mailflock.server.web.schemas.work import Claim, Claimed, JobFacts, Standing, WorkReports
from mailflock.store.stream import Stream
from mailflock.store.submission import Submission

router = APIRouter(prefix="/v1/agent", tags=["agent"])

_PASSED = Ruling("allow", "unscanned:down")


@router.post("/claims", openapi_extra=takes(Claim))
@open_to("agent")
async def claim_work(request: Request, caller: Admitted) -> Claimed:
    """Hands out the work that is due on a host, until its end is reported."""
    service, asked = service_of(request), await json_body(request, Claim)
    streams, settings = streams_for(service, None, caller), service.settings

    def claimed() -> Claimed:
        found = Claimed(jobs=[], outages={})
        for stream in streams:
            if not asked.order_id:
                up_since = stream.now if asked.was_cut_off else service.started_at
                agent = asked.agent(is_home=stream is streams[0])
                outage = note_contact(stream, agent, up_since, asked.caught_up.get(stream.name)).outage
                found.outages |= {stream.name: outage} if outage and settings.keep_text else {}
            order_id = bytes.fromhex(asked.order_id or "")
            jobs = claiming.claim(stream, asked.host, order_id, service.detector.model, settings.margin)
            found.jobs += [JobFacts.of(each, stream.name, settings) for each in jobs]
        return found

    return await service.run(claimed)


@router.post("/reports", openapi_extra=takes(WorkReports))
@open_to("agent")
async def report_work(request: Request, caller: Admitted) -> Standing:
    """Takes in what a host is about to do, or has done. A repeat counts nothing."""
    service, given = service_of(request), await json_body(request, WorkReports)
    by_stream, standing = defaultdict(list), list[str]()
    for each in given.reports:
        name, _, digits = each.work_id.rpartition("-")
        stream, stored = stream_for(service, name, caller), bytes.fromhex(digits)
        order_id, key = stored[:ID_BYTES], stored[ID_BYTES:]
        copy = each.moving.stored(mail_of(key), stream.now, given.host) if each.moving else None
        detail = each.detail if service.settings.keep_text else ""
        report = claiming.Report(key, order_id, each.event, copy, detail, each.found, each.moved)
        by_stream[stream].append((each.work_id, report))
    for stream, listed in by_stream.items():
        reports = [report for _, report in listed]
        keys, counts = await service.run(partial(claiming.take_reports, stream, given.host, reports))
        if service.settings.customers:
            await service.run(partial(claiming.settle_shared, stream, list(keys), service.streams))
        standing += [work_id for work_id, report in listed if report.key in keys]
        for event, count in counts.items():
            service.metrics.taken_back.labels(stream.name, event).inc(count)
    return Standing(work_ids=standing)


@router.get("/held")
@open_to("agent")
async def list_held_ids(
    request: Request, caller: Admitted, limit: Limit = 50, cursor: Cursor = None
) -> Listing[str]:
    """Lists the queue ids of all held mail, by which an agent finds the mail that has no record."""
    streams = streams_for(service := service_of(request), None, caller)
    page = await service.run(lambda: still_held_in(streams, None, limit, from_cursor(cursor)))
    return Listing(items=[held.queue_id for _, held, _ in page.items], next_cursor=to_cursor(page.cursor))


@router.post("/held", openapi_extra=takes(PostedMail), status_code=204)
@open_to("agent")
async def add_held_mail(
    request: Request,
    caller: Admitted,
    body: UnreadBody,
    batch_id: Annotated[str, Query(description="As the mail's header has it.")],
    reason: Annotated[str, Query(pattern=r"^[\w:.-]{1,100}$", description="The same.")],
) -> None:
    """Lists a mail that mailflock held, and whose record was lost."""
    service = service_of(request)
    stream, stored_id = locate(service, "batch", batch_id, caller)
    submission = await _posted(service, body)

    def add() -> None:
        member = service.detector.admission.read(submission, stream).member
        strays.list_found(
            stream, replace(member, batch_id=stored_id, reason=reason, arrival=int(member.time * 1e6))
        )

    await service.run(add)


@router.post("/delivered", openapi_extra=takes(PostedMail))
@open_to("agent")
async def add_delivered_mail(request: Request, caller: Admitted, body: UnreadBody) -> Changed:
    """Puts a mail in its batch that was delivered while the service was down, so that it can be recalled."""
    service = service_of(request)
    admission, submission = service.detector.admission, await _posted(service, body)

    def add(stream: Stream, recipients: tuple[str, ...]) -> None:
        envelope = dataclasses.replace(submission.envelope, recipients=recipients)
        arrival = admission.read_whole(submission._replace(envelope=envelope), stream)
        arrival.told = _PASSED
        if isinstance(outcome := admission.admit([arrival])[0], Exception):
            raise outcome

    def add_where_unknown() -> int:
        member = admission.read(submission, service.streams[0]).member
        member = replace(member, recipients=tuple(map(str.lower, submission.envelope.recipients)))
        unknown = by_stream(strays.unknown_recipients(service.streams, member), service.settings)
        for name, recipients in unknown.items():
            add(stream_for(service, name, caller), recipients)
        return len(unknown)

    return Changed(changed=await service.run(add_where_unknown))


async def _posted(service: Service, body: UnreadBody) -> Submission:
    most = service.settings.max_mail_bytes
    blocks = [each async for each in body.blocks(json_room(most), too_large(most), most_held=json_room(most))]
    return await service.run(lambda: from_json(b"".join(blocks), None))
