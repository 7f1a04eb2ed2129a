"""Whether an alert was dealt with. That is worked out from what stands now, so it cannot be out of date."""

from collections.abc import Sequence
from typing import NamedTuple

from mailflock.errors import NotFoundError
from mailflock.window.batch import LoadedBatch
from mailflock.window.ids import public_id
from mailflock.window.pin import Verdict
from mailflock.window.records.alerting.accounts import verdict_on
from mailflock.window.records.alerting.alerts import Alert, dismissing, latest_alerts
from mailflock.window.records.aliases import find_batch
from mailflock.window.records.audit import Author
from mailflock.window.records.records import Page
from mailflock.window.stream import Stream


class Standing(NamedTuple):
    key: bytes
    alert: Alert
    stream: str
    loaded: LoadedBatch | None
    account_verdict: Verdict | None

    @property
    def verdict(self) -> Verdict | None:
        return self.loaded.verdict if self.loaded else None

    @property
    def is_about_account(self) -> bool:
        return bool(self.alert.user) and self.alert.kind != "rule"

    @property
    def is_open(self) -> bool:
        """Holding one batch does not stop a hijacked account from sending the next."""
        if self.alert.dismissed_by:
            return False
        if self.is_about_account:
            return not (self.account_verdict or (self.verdict and self.verdict.action == "allow"))
        return bool(self.verdict.rule) if self.verdict else self.alert.kind != "rule"

    @property
    def in_words(self) -> str:
        verdict = self.verdict
        parts = ["open" if self.is_open else "dismissed" if self.alert.dismissed_by else "dealt with"]
        if self.is_about_account:
            own = self.account_verdict
            parts.append(f"the account's verdict is {own.action}" if own else "the account can still send")
        whose = "a rule's" if verdict and verdict.rule else "the batch's"
        return "; ".join(
            [*parts, f"{whose} verdict is {verdict.action}" if verdict else "the batch has no verdict"]
        )


def standing_alerts(streams: Sequence[Stream], limit: int, cursor: bytes | None) -> Page[Standing]:
    page, named = latest_alerts(streams, limit, cursor), {each.name: each for each in streams}
    return Page([standing_of(named[name], key, alert) for key, alert, name in page.items], page.cursor)


def standing_of(stream: Stream, key: bytes, alert: Alert) -> Standing:
    account_verdict = verdict_on(stream.window, alert.user) if alert.user else None
    return Standing(key, alert, stream.name, find_batch(stream, alert.batch_id), account_verdict)


def dismiss(stream: Stream, key: bytes, author: Author) -> None:
    for _ in stream.attempts():
        if not (change := dismissing(stream.window, key, author)):
            raise NotFoundError(f"there is no alert {public_id(stream.name, key)!r}")
        if stream.commit(change):
            return
