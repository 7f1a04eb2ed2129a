"""Verdicts on an account. They are given in each stream that its mail may reach."""

import dataclasses
from collections.abc import Sequence
from functools import partial

import msgspec
from msgspec.structs import replace

from mailflock.engine.member import bare
from mailflock.engine.pin import Verdict
from mailflock.errors import InputError, NotFoundError
from mailflock.features.audit.idempotency import earlier_request
from mailflock.features.audit.trail import Author, trail_id
from mailflock.features.customers.routing import stream_of
from mailflock.features.search.searching import Search, search
from mailflock.reading.digests import concealed
from mailflock.settings import Settings
from mailflock.store.stream import Stream
from mailflock.store.tables import Source, Table, concealing
from mailflock.store.transaction import Transaction


class AccountVerdict(msgspec.Struct, frozen=True):
    user: str
    verdict: Verdict


class _AuditedOnExpiry(Table[AccountVerdict]):
    def expire(self, tx: Transaction, key: bytes, item: AccountVerdict) -> None:
        super().expire(tx, key, item)
        Author("mailflock").sign(tx, "expired", before=item.verdict, user=item.user)


ACCOUNT_VERDICTS = _AuditedOnExpiry(
    "account-verdict",
    AccountVerdict,
    dated=lambda each: each.verdict.expires,
    kept=lambda _: 0,
    without_text=concealing("user"),
)


def account_key(user: str) -> bytes:
    return concealed(user).encode()


def account_named(user: str, settings: Settings) -> str:
    """Returns an account's name as its mails have it."""
    if not (name := bare(user).lower()):
        raise InputError("name the account as the mail server's log does")
    return name if settings.keep_text else concealed(name)


def verdict_on(source: Source, user: str) -> Verdict | None:
    found = ACCOUNT_VERDICTS.get(source, account_key(user))
    return found.verdict if found and found.verdict.stands_at(source.now) else None


def verdict_in_any(streams: Sequence[Stream], user: str) -> Verdict | None:
    """Returns the latest verdict that stands in one of the streams, with its note if one of them has that."""
    found = filter(None, (verdict_on(each, user) for each in streams))
    return max(found, key=lambda each: (each.time, each.note), default=None)


def state_of(verdict: Verdict | None) -> str:
    """Returns what a change can name: when the verdict that stands was given."""
    return f"{verdict.time:.6f}" if verdict else "none"


def streams_of_account(streams: Sequence[Stream], user: str, settings: Settings) -> Sequence[Stream]:
    """Returns the streams in which to judge an account, which are not those of unrelated customers."""
    others = settings.customer_streams - {stream_of(user, settings)}
    own = [
        each for each in streams if each.name not in others or verdict_on(each, user) or _has_mail(each, user)
    ]
    return own or streams


def _has_mail(stream: Stream, user: str) -> bool:
    return bool(search([stream], Search(user=user), 1, None).mails)


def judge_account(streams: Sequence[Stream], user: str, verdict: Verdict | None, author: Author) -> None:
    """Gives the verdict in each stream, or lifts it if it is None.

    A stream may be another customer's. So the note goes only to those that have mail of the account, or
    had the note before, or else to the first.
    """

    def is_concerned(stream: Stream) -> bool:
        standing = verdict_on(stream, user)
        return bool(standing and standing.note) or _has_mail(stream, user)

    def plan(author: Author, verdict: Verdict | None, tx: Transaction) -> bool:
        if tx.stream not in concerned:
            author, verdict = dataclasses.replace(author, note=""), verdict and replace(verdict, note="")
        state, stored = state_of(verdict_on(tx, user)), ACCOUNT_VERDICTS.get(tx, account_key(user))
        if earlier_request(tx.stream, author, [state], [trail_id(user)]):
            return False
        if verdict or stored:
            ACCOUNT_VERDICTS.put(tx, account_key(user), AccountVerdict(user, verdict) if verdict else None)
            before = stored.verdict if stored else None
            author.sign(tx, "set" if verdict else "lifted", before=before, after=verdict, user=user)
        elif tx.stream is first:
            raise NotFoundError(f"the account {user!r} has no verdict")
        return True

    concerned = list(filter(is_concerned, streams)) or streams[:1]
    # The state that the request names is that of the latest verdict.
    latest = verdict_in_any(streams, user)
    first, *others = sorted(streams, key=lambda each: verdict_on(each, user) != latest)
    if first.transact(partial(plan, author, verdict)):
        for each in others:
            each.transact(partial(plan, dataclasses.replace(author, seen=frozenset()), verdict))


def judged_accounts(streams: Sequence[Stream]) -> list[tuple[AccountVerdict, list[str]]]:
    """Returns each verdict with the streams that it stands in, the latest first."""
    found = dict[tuple[float, bytes], tuple[AccountVerdict, list[str]]]()
    for stream in streams:
        for key, each in ACCOUNT_VERDICTS.scan(stream):
            if each.verdict.stands_at(stream.now):
                known, names = found.get((each.verdict.time, key), (each, []))
                found[each.verdict.time, key] = known if known.verdict.note else each, [*names, stream.name]
    return [found[each] for each in sorted(found, reverse=True)]
