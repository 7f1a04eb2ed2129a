"""Verdicts on an account. They are given in each stream, since its mail may reach any."""

import time
from collections import defaultdict
from collections.abc import Sequence

from mailflock.errors import InputError, NotFoundError
from mailflock.operations.repeats import repeat_in
from mailflock.settings import Settings
from mailflock.window.member import bare, concealed
from mailflock.window.pin import Verdict
from mailflock.window.records.alerting.accounts import ACCOUNT_VERDICTS, AccountVerdict, judging, verdict_on
from mailflock.window.records.audit import Author, trail_id
from mailflock.window.stream import Stream


def named(user: str, settings: Settings) -> str:
    """As its mails have it."""
    if not (name := bare(user).lower()):
        raise InputError("name the account as the mail server's log does")
    return name if settings.keep_text else concealed(name)


def state_of(verdict: Verdict | None) -> str:
    """What a change can name: when the verdict that stands was given."""
    return f"{verdict.time:.6f}" if verdict else "none"


def standing(streams: Sequence[Stream], user: str) -> Verdict | None:
    return next(filter(None, (verdict_on(each.window, user) for each in streams)), None)


def judge(streams: Sequence[Stream], user: str, verdict: Verdict | None, author: Author) -> None:
    """None lifts it. Each stream's verdict is read before the check, so a race fails at its commit."""
    for _ in streams[0].attempts():
        changes = [
            (each, change) for each in streams if (change := judging(each.window, user, verdict, author))
        ]
        window = next((each for each in streams if verdict_on(each.window, user)), streams[0]).window
        if repeat_in(window, author, [state_of(standing(streams, user))], [trail_id(user)]):
            return
        if not changes:
            raise NotFoundError(f"the account {user!r} has no verdict")
        if all(each.commit(change) for each, change in changes):
            return


def with_verdicts(streams: Sequence[Stream]) -> list[tuple[AccountVerdict, list[str]]]:
    """Each with the streams that it stands in; the latest first."""
    found, now = defaultdict(list), time.time()
    for stream in streams:
        for _, each in ACCOUNT_VERDICTS.scan(stream.window):
            if each.verdict.stands_at(now):
                found[each].append(stream.name)
    return sorted(found.items(), key=lambda pair: -pair[0].verdict.time)
