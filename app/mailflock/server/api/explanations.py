"""Routes that explain mails and batches."""

from fastapi import APIRouter, Request

from mailflock.features.explanations.membership import Explanation, explain
from mailflock.features.explanations.template import Template, template_of
from mailflock.server.web.access import Admitted, open_to
from mailflock.server.web.locating import load_batch, load_mail, service_of

router = APIRouter(prefix="/v1", tags=["explanations"])


@router.get("/mails/{mail_id}/explanation")
@open_to("helpdesk", "read")
async def explain_mail(request: Request, caller: Admitted, mail_id: str) -> Explanation:
    """Returns the evidence that ties a mail to its batch, and the batch that came second."""
    service = service_of(request)
    stream, member = await load_mail(service, mail_id, caller)
    return await service.run(lambda: explain(member, stream, service.detector.model))


@router.get("/batches/{batch_id}/template")
@open_to("read")
async def get_template(request: Request, caller: Admitted, batch_id: str) -> Template:
    """Returns the text that a few members have in common, and the slots in which they differ."""
    service = service_of(request)
    stream, loaded = await load_batch(service, batch_id, caller)
    return await service.run(lambda: template_of(loaded, stream))
