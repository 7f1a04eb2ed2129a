"""The accounts that send mail: how much each sends, and any verdict on it."""

import time
from typing import NamedTuple

import msgspec

from mailflock.store.change import Change
from mailflock.window.member import concealed
from mailflock.window.pin import Verdict
from mailflock.window.records.alerting.volume import DAY, Account
from mailflock.window.records.audit import Author, Event
from mailflock.window.records.records import Records
from mailflock.window.stored import Window


class AccountVerdict(msgspec.Struct, frozen=True):
    user: str
    verdict: Verdict


class Accounted(NamedTuple):
    before: Account | None
    after: Account


ACCOUNTS = Records("account", Account)
ACCOUNT_VERDICTS = Records("account-verdict", AccountVerdict)


def account_key(user: str) -> bytes:
    return concealed(user).encode()


def write_account(change: Change, accounted: Accounted) -> None:
    before, after = (
        accounted.before,
        msgspec.structs.replace(accounted.after, last_day=int(time.time() // DAY)),
    )
    key = account_key(after.user)
    ACCOUNTS.expect(change, key, before)
    if before and before.expires != after.expires:
        ACCOUNTS.cancel_expiry(change, key, before.expires)
    ACCOUNTS.put(change, key, after, after.expires)


def verdict_on(window: Window, user: str) -> Verdict | None:
    found = ACCOUNT_VERDICTS.get(window, account_key(user))
    return found.verdict if found and found.verdict.stands_at(time.time()) else None


def judging(window: Window, user: str, verdict: Verdict | None, author: Author) -> Change | None:
    """None if there is no verdict to lift."""
    change, key = Change(), account_key(user)
    stored = ACCOUNT_VERDICTS.watch(window, key, change)
    before = stored.verdict if stored else None
    if before and before.expires:
        ACCOUNT_VERDICTS.cancel_expiry(change, key, before.expires)
    if verdict:
        ACCOUNT_VERDICTS.put(change, key, AccountVerdict(user, verdict), verdict.expires)
    else:
        ACCOUNT_VERDICTS.drop(change, key)
    event: Event = "set" if verdict else "lifted"
    author.sign(change, b"", event, before, verdict, user=user)
    return change if before or verdict else None
