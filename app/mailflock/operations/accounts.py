"""Verdicts on an account. They are given in each stream, since its mail may reach any."""

import time
from collections import defaultdict
from collections.abc import Sequence

from mailflock.errors import InputError, NotFoundError
from mailflock.settings import Settings
from mailflock.window.member import bare, concealed
from mailflock.window.pin import Verdict
from mailflock.window.records.alerting.accounts import ACCOUNT_VERDICTS, AccountVerdict, judging
from mailflock.window.records.audit import Author
from mailflock.window.stream import Stream


def named(user: str, settings: Settings) -> str:
    """As its mails have it."""
    if not (name := bare(user).lower()):
        raise InputError("name the account as the mail server's log does")
    return name if settings.keep_text else concealed(name)


def judge(streams: Sequence[Stream], user: str, verdict: Verdict | None, author: Author) -> None:
    """None lifts it."""
    if not sum(_judge(stream, user, verdict, author) for stream in streams):
        raise NotFoundError(f"the account {user!r} has no verdict")


def with_verdicts(streams: Sequence[Stream]) -> list[tuple[AccountVerdict, list[str]]]:
    """Each with the streams that it stands in; the latest first."""
    found, now = defaultdict(list), time.time()
    for stream in streams:
        for _, each in ACCOUNT_VERDICTS.scan(stream.window):
            if each.verdict.stands_at(now):
                found[each].append(stream.name)
    return sorted(found.items(), key=lambda pair: -pair[0].verdict.time)


def _judge(stream: Stream, user: str, verdict: Verdict | None, author: Author) -> bool:
    for _ in stream.attempts():
        change = judging(stream.window, user, verdict, author)
        if not change or stream.commit(change):
            break
    return change is not None
