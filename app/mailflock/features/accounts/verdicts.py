"""Verdicts on an account. They are given in each stream, since its mail may reach any."""

import dataclasses
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import msgspec

from mailflock.engine.member import bare
from mailflock.engine.pin import Verdict
from mailflock.errors import InputError, NotFoundError
from mailflock.features.audit.idempotency import earlier_request
from mailflock.features.audit.trail import Author, trail_id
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
    return next(filter(None, (verdict_on(each, user) for each in streams)), None)


def state_of(verdict: Verdict | None) -> str:
    """Returns what a change can name: when the verdict that stands was given."""
    return f"{verdict.time:.6f}" if verdict else "none"


def judge_account(streams: Sequence[Stream], user: str, verdict: Verdict | None, author: Author) -> None:
    """Gives the verdict in each stream, or lifts it if it is None."""

    def plan(author: Author, tx: Transaction) -> bool:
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

    # The state that the request names is that of the first stream with a verdict.
    first, *others = sorted(streams, key=lambda each: not verdict_on(each, user))
    if first.transact(partial(plan, author)):
        for each in others:
            each.transact(partial(plan, dataclasses.replace(author, seen=frozenset())))


def judged_accounts(streams: Sequence[Stream]) -> list[tuple[AccountVerdict, list[str]]]:
    """Returns each verdict with the streams that it stands in, the latest first."""
    found = defaultdict(list)
    for stream in streams:
        for _, each in ACCOUNT_VERDICTS.scan(stream):
            if each.verdict.stands_at(stream.now):
                found[each].append(stream.name)
    return sorted(found.items(), key=lambda pair: -pair[0].verdict.time)
