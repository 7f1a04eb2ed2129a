"""Taking text out of what is stored, after a setting has come to forbid it. It can be begun again."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import msgspec
from msgspec.structs import replace

from mailflock.engine.member import Member
from mailflock.features.common_blocks.blocks import COMMON_BLOCKS
from mailflock.features.corrections.corrections import CORRECTIONS
from mailflock.features.search.segments import drop_last_segment
from mailflock.features.verdicts.undoing import STEPS
from mailflock.settings import Settings
from mailflock.store.members import EXCERPTS, by_batch, replace_mail
from mailflock.store.queries import mail_id_pages
from mailflock.store.stream import MAILS_A_COMMIT, Stream
from mailflock.store.tables import ONLY, PINS, Table
from mailflock.store.transaction import Transaction


class Privacy(msgspec.Struct, frozen=True):
    """The privacy settings that all of a stream's data is known to obey."""

    keep_text: bool = True
    keep_excerpts: bool = True


OBEYED = Table("privacy", Privacy, is_exported=False)


def obey_privacy(stream: Stream, settings: Settings, tables: Iterable[Table[Any]]) -> Iterator[object]:
    """Makes the window and these tables obey the settings. It yields after each short step."""
    before = OBEYED.get(stream, ONLY) or Privacy()
    now = Privacy(settings.keep_text, settings.keep_text and settings.keep_excerpts)
    if now.keep_text < before.keep_text or now.keep_excerpts < before.keep_excerpts:
        for page in mail_id_pages(stream, MAILS_A_COMMIT):
            yield stream.transact(partial(_conceal, page.items, [], now.keep_text))
        for batch_id in [key for key, _ in PINS.scan(stream)]:
            yield stream.transact(partial(_conceal, [], [batch_id], now.keep_text))
        # The text of a block that an operator added is from no mail's body.
        yield from COMMON_BLOCKS.edit_all(
            stream, lambda _, each: each if each.state == "added" else replace(each, text="")
        )
        yield from CORRECTIONS.edit_all(stream, lambda _, each: each.edited(Member.without_body_text))
        yield from STEPS.edit_all(stream, lambda *_: None)
        for table in () if now.keep_text else tables:
            yield from _conceal_records(stream, table)
        while drop_last_segment(stream):  # The sweep makes the search index anew.
            yield None
    if now != before:
        stream.transact(lambda tx: OBEYED.put(tx, ONLY, now))


def _conceal_records(stream: Stream, table: Table[Any]) -> Iterator[int]:
    if without_text := table.without_text:
        yield from table.edit_all(stream, lambda _, each: without_text(each))


def _conceal(mail_ids: list[bytes], batch_ids: list[bytes], keep_text: bool, tx: Transaction) -> None:
    """Conceals some mails with their batches, and some more batches. Excerpts and link domains always go."""
    conceal = Member.without_body_text if keep_text else Member.without_text
    for loaded, members in [*by_batch(tx, mail_ids), *((each, []) for each in tx.batches(batch_ids))]:
        for member in members:
            if (after := conceal(member)) != member:
                replace_mail(tx, member, after)
        for mail_id in loaded.batch.excerpted:
            EXCERPTS.put(tx, mail_id, None)
        if loaded.pin:
            loaded = loaded._replace(pin=loaded.pin.edited(conceal))
        subjects = loaded.batch.subjects if keep_text else {}
        tx.put_batch(loaded.with_counts(excerpted=(), link_domains=(), subjects=subjects))
