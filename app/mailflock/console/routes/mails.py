"""Shows a mail's page, and the place to drop a mail and see where it would fall."""

from typing import Any
from urllib.parse import unquote_to_bytes

from fastapi import Response

from mailflock.console.context import SignedIn
from mailflock.console.guard import guarded_router
from mailflock.console.nearest import is_near
from mailflock.errors import InputError, TooLargeError
from mailflock.features.explanations.membership import explain, explain_trial
from mailflock.reading.limits import too_large
from mailflock.reading.mailboxes.mbox import has_several_mails
from mailflock.reading.mailboxes.pasted import as_sent
from mailflock.server.web.access import open_to
from mailflock.server.web.body import UnreadBody
from mailflock.store.queries import batch_named, missing
from mailflock.store.submission import Submission

router = guarded_router()

# Decoding a form costs some fifty times its size in memory. A file is sent as it is.
_MAX_PASTED_BYTES = 2 * 2**20


@router.get("/mails/{named}")
@open_to("helpdesk", "read")
async def mail(context: SignedIn, named: str) -> Response:
    def facts() -> dict[str, Any]:
        for member in context.stream.mails([context.stored_id("mail", named)]):
            explanation = explain(member, context.stream, context.service.detector.model)
            loaded = batch_named(context.stream, member.batch_id)
            return {
                "member": member,
                "loaded": loaded,
                "explanation": explanation,
                "stopped_by": loaded.holds_back,
                "is_runner_up_near": is_near(explanation.runner_up),
            }
        raise missing("mail", named)

    return await context.page("mail", facts)


@router.get("/drop")
@open_to("read")
async def ask_for_mail(context: SignedIn) -> Response:
    return await context.page("drop", lambda: {"reading": None, "refusal": None, "pasted": ""})


@router.post("/drop")
@open_to("read")
async def try_mail(context: SignedIn, unread: UnreadBody) -> Response:
    """Shows where a mail would fall. The body is a file, pasted text, or a form whose `message` has that."""
    kind = context.request.headers.get("content-type", "")
    is_form = kind.startswith("application/x-www-form-urlencoded")
    limit = context.service.settings.max_mail_bytes
    refusal = too_large(limit)
    if is_form:
        limit, refusal = _MAX_PASTED_BYTES, TooLargeError("this is too much to paste; choose the mail's file")
    body = b"".join([block async for block in unread.blocks(limit, refusal, most_held=limit)])

    def facts() -> dict[str, Any]:
        detector = context.service.detector
        raw = unquote_to_bytes(body.removeprefix(b"message=").replace(b"+", b" ")) if is_form else body
        pasted = raw.decode(errors="replace") if is_form else ""
        if is_form or kind.startswith("text/plain"):
            raw = as_sent(raw.decode(errors="replace"))
        try:
            if has_several_mails(raw):
                raise InputError(
                    "this is an mbox of several mails; drop one, or use `mailflock scan --report`"
                )
            arrival = detector.admission.read_whole(Submission(raw), context.stream)
            decision = detector.admission.try_out(arrival)
        except InputError as error:
            return {"reading": None, "refusal": str(error), "pasted": pasted}
        nearest, runner_up = explain_trial(decision, context.stream, detector.model)
        found = {"reading": arrival.reading, "assignment": arrival.proposed, "nearest": nearest}
        return {"refusal": None, "pasted": pasted, "runner_up": runner_up, **found}

    return await context.page("drop", facts)
