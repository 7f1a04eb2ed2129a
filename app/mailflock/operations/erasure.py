"""Erasing mails from the window, and from all that outlasts it."""

import logging
from collections.abc import Callable

from msgspec.structs import replace

from mailflock.operations.evidence.reports import erase_reports
from mailflock.window.edits.common_blocks import edit_block
from mailflock.window.edits.erasing import erasing_from_correction
from mailflock.window.edits.pins import replacing_pin
from mailflock.window.ids import public_id
from mailflock.window.member import Member, concealed, mailbox_of
from mailflock.window.records.alerting.accounts import ACCOUNTS, account_key
from mailflock.window.records.alerting.alerts import ALERTS
from mailflock.window.records.audit import Author, noting
from mailflock.window.records.common_blocks import COMMON_BLOCKS, CommonBlock
from mailflock.window.records.corrections import CORRECTIONS
from mailflock.window.records.held import HELD, Held, mail_in
from mailflock.window.records.pinned_batches import PINS
from mailflock.window.records.recalls import RECALLS
from mailflock.window.stream import Stream

log = logging.getLogger("mailflock")

_IsErased = Callable[[Member], bool]


def erase_mail(stream: Stream, mail_id: bytes, author: Author) -> bool:
    """True if anything was kept of it."""
    in_window = stream.remove([mail_id]) + _erase_blocks(stream, lambda block: block.mail_id == mail_id)
    about_it = _erase_about(stream, {mail_id})
    was_kept = bool(
        _erase_frozen(stream, author, lambda member: member.id == mail_id) or in_window or about_it
    )
    return was_kept and stream.commit(noting(author, "erased", 1))


def erase_address(stream: Stream, address: str, author: Author) -> int:
    """How many mails from or to it were kept."""
    erased = stream.remove_involving(address) | _erase_frozen(
        stream, author, lambda member: member.involves(address)
    )
    _erase_about(stream, erased, address)
    stream.commit(ACCOUNTS.dropping(account_key(address)))
    for key, alert in ALERTS.scan(stream.window):
        if {alert.user, alert.sender} & {address, concealed(address)}:
            stream.commit(ALERTS.dropping(key))
    _erase_blocks(
        stream, lambda block: concealed(address) in block.addresses or address in block.text.lower()
    )
    if erased:
        stream.commit(noting(author, "erased", len(erased)))
    return len(erased)


def _erase_about(stream: Stream, mail_ids: set[bytes], address: str = "") -> int:
    """Reports, and what the lists of held and recalled mail say."""
    window, names = stream.window, {address, concealed(address), concealed(mailbox_of(address))} - {""}
    erased = erase_reports(stream, lambda each: each.mail_id in mail_ids or concealed(each.reporter) in names)
    for key, held in HELD.scan(window):
        if held != held.erased() and (mail_in(key) in mail_ids or (address and held.involves(address))):
            erased += 1
            for _ in stream.attempts():
                if stream.commit(HELD.rewriting(window, key, Held.erased)):
                    break
    for key, copy in RECALLS.scan(window):
        if copy.mail_id in mail_ids or copy.user in names:
            erased += stream.commit(RECALLS.dropping(key))
    return erased


def _erase_blocks(stream: Stream, is_erased: Callable[[CommonBlock], bool]) -> int:
    """Their text goes. Their hashes stay, or the banner that the mail happened to teach would count again."""
    keys = [key for key, block in COMMON_BLOCKS.scan(stream.window) if is_erased(block)]
    for key in keys:
        edit_block(stream, key, lambda block: block and replace(block, text="", mail_id=b"", addresses=()))
    return len(keys)


def _erase_frozen(stream: Stream, author: Author, is_erased: _IsErased) -> set[bytes]:
    erased: set[bytes] = set()
    for batch_id, pin in PINS.scan(stream.window):
        if found := {each.id for each in pin.members if is_erased(each)}:
            erased |= found
            _erase_from_pin(stream, batch_id, is_erased, author)
    for key, correction in CORRECTIONS.scan(stream.window):
        if found := {each.id for each in correction.mails + correction.others if is_erased(each)}:
            erased |= found
            for _ in stream.attempts():
                if stream.commit(erasing_from_correction(stream.window, key, is_erased)):
                    break
    return erased


def _erase_from_pin(stream: Stream, batch_id: bytes, is_erased: _IsErased, author: Author) -> None:
    for _ in stream.attempts():
        loaded = next(iter(stream.batches([batch_id])), None)
        if not loaded or not loaded.pin:
            return
        rest = loaded.pin.without(is_erased)
        # A verdict goes on for as long as there is anything left to recognise its batch by.
        rest = rest if rest.groups else rest.including(loaded.exemplars)
        if stream.commit(replacing_pin(loaded, rest if rest.groups else None, "erased", author)):
            if loaded.pin.verdict and not rest.groups:
                log.warning("erasure has ended the verdict on %s", public_id(stream.name, batch_id))
            return
