"""Routes for verdicts on accounts."""

from typing import Annotated

from fastapi import APIRouter, Path, Request

from mailflock.engine.pin import Verdict
from mailflock.features.accounts.verdicts import (
    account_named,
    judge_account,
    judged_accounts,
    state_of,
    streams_of_account,
    verdict_in_any,
)
from mailflock.features.verdicts.verdicts import new_verdict, renewed
from mailflock.server.api.parameters import NAMES_STATE, AnyStream
from mailflock.server.web.access import Admitted, open_to
from mailflock.server.web.json_body import Note, json_body
from mailflock.server.web.locating import author_of, service_of, streams_for
from mailflock.server.web.openapi import takes
from mailflock.server.web.schemas.facts import Listing, VerdictFacts
from mailflock.server.web.schemas.verdicts import AccountVerdictFacts, WantedAccountVerdict

router = APIRouter(prefix="/v1/accounts", tags=["accounts"])

User = Annotated[str, Path(max_length=320, description="As the mail server names it.")]


@router.put("/{user:path}/verdict", openapi_extra=takes(WantedAccountVerdict), dependencies=NAMES_STATE)
async def give_account_verdict(
    request: Request, caller: Admitted, user: User, stream: AnyStream = None
) -> AccountVerdictFacts:
    """Applies to all the account's further mail, whatever its batch."""
    service, wanted = service_of(request), await json_body(request, WantedAccountVerdict)
    streams, author = streams_for(service, stream, caller), author_of(request, caller, wanted.note)
    name, verdict = (
        account_named(user, service.settings),
        new_verdict(wanted.action, author, wanted.expires_in, streams[0].now),
    )

    def give() -> AccountVerdictFacts:
        own = streams_of_account(streams, name, service.settings)
        given = renewed(verdict_in_any(own, name), verdict, wanted.model_fields_set)
        judge_account(own, name, given, author)
        return _facts(name, verdict_in_any(own, name) or given, [each.name for each in own])

    return await service.run(give)


@router.delete("/{user:path}/verdict", status_code=204, dependencies=NAMES_STATE)
async def lift_account_verdict(
    request: Request, caller: Admitted, user: User, stream: AnyStream = None, note: Note = ""
) -> None:
    """Lifts an account's verdict. Mail that is held stays held."""
    service = service_of(request)
    streams, name = streams_for(service, stream, caller), account_named(user, service.settings)
    await service.run(lambda: judge_account(streams, name, None, author_of(request, caller, note)))


@router.get("")
@open_to("read")
async def list_accounts(
    request: Request, caller: Admitted, stream: AnyStream = None
) -> Listing[AccountVerdictFacts]:
    """Lists the accounts that have a verdict, the latest given first."""
    service = service_of(request)
    streams = streams_for(service, stream, caller)
    found = await service.run(lambda: judged_accounts(streams))
    return Listing(items=[_facts(each.user, each.verdict, names) for each, names in found], next_cursor=None)


def _facts(user: str, verdict: Verdict, streams: list[str]) -> AccountVerdictFacts:
    facts = VerdictFacts.of(verdict).model_dump()
    return AccountVerdictFacts(user=user, streams=streams, state=state_of(verdict), **facts)
