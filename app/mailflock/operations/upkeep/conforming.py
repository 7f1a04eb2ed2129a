"""Making what is stored obey privacy settings that have become stricter. It can be begun again."""

from collections.abc import Callable, Iterator
from typing import Any

from msgspec.structs import replace

from mailflock.operations.corrections import unpin_uncorrected
from mailflock.settings import Settings
from mailflock.window import sort_keys
from mailflock.window.edits.concealing import concealing
from mailflock.window.member import Member, concealed
from mailflock.window.records.alerting.accounts import ACCOUNT_VERDICTS, ACCOUNTS
from mailflock.window.records.alerting.alerts import ALERTS
from mailflock.window.records.audit import TRAILS
from mailflock.window.records.common_blocks import COMMON_BLOCKS
from mailflock.window.records.corrections import CORRECTIONS
from mailflock.window.records.held import HELD
from mailflock.window.records.pinned_batches import PINS, with_pins
from mailflock.window.records.privacy import Privacy, note_obeyed, obeyed
from mailflock.window.records.recalls import RECALLS
from mailflock.window.records.records import Records
from mailflock.window.records.reports import REPORTS
from mailflock.window.search.segments import drop_last_segment
from mailflock.window.stream import Stream

_STEP = 50
_AGEING: tuple[Records[Any], ...] = (ALERTS, HELD, RECALLS, REPORTS, *TRAILS)
_WITH_TEXT: tuple[Records[Any], ...] = (*_AGEING, ACCOUNTS, ACCOUNT_VERDICTS, CORRECTIONS, COMMON_BLOCKS)
# Whatever the kind of record, by the names of its fields.
_WITHOUT_TEXT: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("user", "sender", "mail_from", "client_address", "reporter"), concealed),
    **dict.fromkeys(("subject", "text", "mailbox"), lambda _: ""),
    **dict.fromkeys(
        ("mails", "others"),
        lambda each: tuple(map(Member.without_text, each)) if isinstance(each, tuple) else each,
    ),
    "recipients": lambda each: tuple(map(concealed, each)) if isinstance(each, tuple) else each,
}


def conforming(stream: Stream, settings: Settings) -> Iterator[bool]:
    """Yields after each short step."""
    before = obeyed(stream.window)
    now = Privacy(settings.record_age, settings.keep_text, settings.keep_text and settings.keep_excerpts)
    if before == Privacy():  # Format 1 left a batch pinned after its corrections were withdrawn.
        unpin_uncorrected(
            stream, [key for key, pin in PINS.scan(stream.window) if pin.corrected], now.record_age
        )
    if now.record_age < before.record_age:
        for kind in _AGEING:
            yield from _shortening(stream, kind, settings.report_age if kind is REPORTS else now.record_age)
    if now.keep_text < before.keep_text or now.keep_excerpts < before.keep_excerpts:
        yield from _concealing_mail(stream, keep_text=now.keep_text)
        for kind in (COMMON_BLOCKS,) if now.keep_text else _WITH_TEXT:
            yield from _concealing_records(stream, kind, keep_text=now.keep_text)
        while drop_last_segment(stream.window):  # The sweep makes the search index anew.
            yield True
    if now != before:
        note_obeyed(stream.window, now)


def _shortening(stream: Stream, kind: Records[Any], age: float) -> Iterator[bool]:
    for page in kind.pages(stream.window):
        stream.commit(kind.expiring({key: each.time + age for key, each in page}))
        yield True


def _concealing_mail(stream: Stream, *, keep_text: bool) -> Iterator[bool]:
    window, after = stream.window, sort_keys.ARRIVALS
    while entries := window.page(after, sort_keys.end_of(sort_keys.ARRIVALS), _STEP):
        for _ in stream.attempts():
            groups = [
                (with_pins(window, [each])[0], members)
                for each, members in stream.with_batches(sort_keys.ids_of(entries))
            ]
            if stream.commit(concealing(groups, keep_text=keep_text)):
                break
        after = entries[-1]
        yield True
    for batch_id in [key for key, _ in PINS.scan(window)]:
        for _ in stream.attempts():
            if stream.commit(
                concealing([(each, []) for each in stream.batches([batch_id])], keep_text=keep_text)
            ):
                break
        yield True


def _concealing_records(stream: Stream, kind: Records[Any], *, keep_text: bool) -> Iterator[bool]:
    for page in kind.pages(stream.window):
        # The text of a block that an operator added is from no mail's body.
        keys = [
            key
            for key, each in page
            if _without_text(each) != each and not (keep_text and each.state == "added")
        ]
        for key in keys:
            for _ in stream.attempts():
                if stream.commit(kind.rewriting(stream.window, key, _without_text)):
                    break
        yield True


def _without_text(record: Any) -> Any:
    edits = {name: edit for name, edit in _WITHOUT_TEXT.items() if name in record.__struct_fields__}
    return replace(record, **{name: edit(getattr(record, name)) for name, edit in edits.items()})
