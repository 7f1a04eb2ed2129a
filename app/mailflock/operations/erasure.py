"""Erasing mails from the window, and from all that outlasts it."""

import logging
from collections.abc import Callable

from msgspec.structs import replace

from mailflock.window.edits.common_blocks import edit_block
from mailflock.window.edits.erasing import erasing_from_correction
from mailflock.window.edits.pins import replacing_pin
from mailflock.window.ids import public_id
from mailflock.window.member import Member, concealed
from mailflock.window.records.alerts import ALERTS
from mailflock.window.records.audit import Author
from mailflock.window.records.common_blocks import COMMON_BLOCKS, CommonBlock
from mailflock.window.records.corrections import CORRECTIONS
from mailflock.window.records.pinned_batches import PINS
from mailflock.window.stream import Stream

log = logging.getLogger("mailflock")

_IsErased = Callable[[Member], bool]


def erase_mail(stream: Stream, mail_id: bytes, author: Author) -> bool:
    """True if anything was kept of it."""
    in_window = stream.remove([mail_id]) + _erase_blocks(stream, lambda block: block.mail_id == mail_id)
    return bool(_erase_frozen(stream, author, lambda member: member.id == mail_id) or in_window)


def erase_address(stream: Stream, address: str, author: Author) -> int:
    """How many mails from or to it were kept."""
    erased = stream.remove_involving(address) | _erase_frozen(
        stream, author, lambda member: member.involves(address)
    )
    for key, alert in ALERTS.scan(stream.window):
        if {alert.user, alert.sender} & {address, concealed(address)}:
            stream.commit(ALERTS.dropping(key))
    _erase_blocks(
        stream, lambda block: concealed(address) in block.addresses or address in block.text.lower()
    )
    return len(erased)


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
