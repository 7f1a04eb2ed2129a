"""Errors as RFC 9457 problem documents."""

import errno
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from mailflock.admission.arrival import NotRecordedError
from mailflock.errors import InputError, MailflockError, NotFoundError, StaleError, StoreError, TooLargeError

MEDIA_TYPE = "application/problem+json"
# The name of an unknown field is as long as the client made it.
_MAX_NAME_CHARS = 100
_STATUSES = (
    (TooLargeError, 413),
    (NotFoundError, 404),
    (StaleError, 409),
    (InputError, 422),
    (StoreError, 503),
)


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str


class NotRecorded(Problem):
    """The store did not take the mail, but what should be done with it is known."""

    action: str
    reason: str
    batch_id: str | None
    """None if it would have opened one."""


def problem(status: int, detail: str) -> Problem:
    return Problem(title=HTTPStatus(status).phrase, status=status, detail=detail)


def problem_of(error: MailflockError) -> Problem:
    found = problem(next(status for kind, status in _STATUSES if isinstance(error, kind)), str(error))
    if not isinstance(error, NotRecordedError):
        return found
    mail = error.assignment
    batch_id = None if mail.new_batch else mail.batch_id
    return NotRecorded(**found.model_dump(), action=mail.action, reason=mail.reason, batch_id=batch_id)


def respond(document: Problem, headers: Mapping[str, str] | None = None) -> Response:
    if document.status == 503:
        headers = {"Retry-After": "5"}
    return Response(document.model_dump_json(), document.status, headers, MEDIA_TYPE)


def invalid(errors: Sequence[Any]) -> InputError:
    """Returns one error for pydantic's list of them."""
    described = [
        (".".join(map(str, each["loc"]))[:_MAX_NAME_CHARS], each["msg"].removeprefix("Value error, "))
        for each in errors[:5]
    ]
    return InputError("; ".join(": ".join(filter(None, each)) for each in described))


def answer_errors_with_problems(app: FastAPI) -> None:
    async def handle(request: Request, error: Exception) -> Response:
        match error:
            case MailflockError():
                return respond(problem_of(error))
            case RequestValidationError():
                return respond(problem_of(invalid(error.errors())))
            case HTTPException(status_code=405) if allowed := _methods_for(request):
                return respond(problem(405, f"this path takes {allowed}"), {"Allow": allowed})
            case HTTPException():
                return respond(problem(error.status_code, error.detail), error.headers)
            case ClientDisconnect():
                return respond(problem(400, "the request ended before its body did"))
        return respond(problem(500, "internal error; the service's log has the details"))

    async def handle_full_disk(_: Request, error: Exception) -> Response:
        if not isinstance(error, OSError) or error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise error
        return respond(problem(503, f"cannot write a temporary file: {error.strerror}"))

    app.add_exception_handler(OSError, handle_full_disk)
    for kind in (MailflockError, RequestValidationError, HTTPException, ClientDisconnect, Exception):
        app.add_exception_handler(kind, handle)


def _methods_for(request: Request) -> str:
    """Returns all methods of the path. Starlette would name only those of its first route."""
    path = getattr(request.scope.get("route"), "path_format", None)
    return ", ".join(sorted(request.app.openapi()["paths"].get(path, ()))).upper()


DOCUMENTED: dict[int | str, dict[str, Any]] = {
    status: {"description": meaning, "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}}}
    for status, meaning in (
        ("4XX", "The request is wrong"),
        (503, "The store is down or the service is full"),
    )
}
