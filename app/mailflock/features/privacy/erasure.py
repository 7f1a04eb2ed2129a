"""Erasing mails from the window, and from all that outlasts it."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from operator import methodcaller

from msgspec.structs import replace

from mailflock.engine.ids import public_id
from mailflock.engine.member import Member, mailbox_of
from mailflock.engine.pin import Pin
from mailflock.features.accounts.verdicts import account_key
from mailflock.features.accounts.volume import ACCOUNTS
from mailflock.features.alerts.alerts import ALERTS, Alert
from mailflock.features.alerts.reported import forget_reporters
from mailflock.features.audit.trail import Author
from mailflock.features.common_blocks.blocks import COMMON_BLOCKS, CommonBlock
from mailflock.features.corrections.corrections import CORRECTIONS
from mailflock.features.corrections.merging import finish_merges
from mailflock.features.evidence.reports import erase_reports, witness_key
from mailflock.features.incidents.held_mail import HELD, Held, mail_in
from mailflock.features.incidents.recall import RECALLS, Recalled
from mailflock.features.incidents.work import WORK
from mailflock.features.senders.known import forget_sender
from mailflock.features.verdicts.undoing import STEPS
from mailflock.features.verdicts.verdicts import repin
from mailflock.reading.digests import concealed
from mailflock.store.queries import find_batch, mail_id_pages
from mailflock.store.stream import Stream
from mailflock.store.sweeping import remove_mails
from mailflock.store.tables import PINS
from mailflock.store.transaction import Transaction

log = logging.getLogger("mailflock")

_IsErased = Callable[[Member], bool]
_SCAN_STEP = 500


def erase_mail(stream: Stream, mail_id: bytes, author: Author, streams: Sequence[Stream] = ()) -> bool:
    """Erases a mail, also from the verdicts that `streams` have borrowed. Says whether any of it was kept."""
    finish_merges(stream)
    found = _erase_borrowed(stream, {mail_id}, streams)
    found += _erase_alerts(stream, {mail_id}, stream.mails([mail_id])) + remove_mails(stream, [mail_id])
    found += len(_erase_frozen(stream, author, lambda each: each.id == mail_id))
    found += len(_erase_listed(stream, {mail_id}))
    found += erase_reports(stream, lambda each: each.mail_id == mail_id)
    found += _erase_blocks(stream, lambda block: block.mail_id == mail_id)
    forget_reporters(stream, {mail_id})
    if found:
        stream.transact(lambda tx: author.sign(tx, "erased", mails=1))
    return bool(found)


def erase_address(stream: Stream, address: str, author: Author, streams: Sequence[Stream] = ()) -> int:
    """Erases all that is kept of an address, and its mails from the verdicts that `streams` have borrowed.

    Returns how many mails were from it or to it, plus how many reports it had made on other mail.
    """
    finish_merges(stream)
    is_erased = methodcaller("involves", address)
    # This reads the whole window: an index of addresses would cost every mail more than it saves here.
    pages = [list(filter(is_erased, stream.mails(page.items))) for page in mail_id_pages(stream, _SCAN_STEP)]
    members = [each for page in pages for each in page]
    erased = {each.id for each in members}
    _erase_borrowed(stream, erased, streams)
    for page in pages:
        remove_mails(stream, [each.id for each in page])
    erased |= _erase_frozen(stream, author, is_erased)
    erased |= _erase_listed(stream, erased, address)
    erase_reports(stream, lambda each: each.mail_id in erased)
    reports = erase_reports(stream, lambda each: concealed(each.reporter) in _names_of(address))
    forget_reporters(stream, erased, map(witness_key, _names_of(address)))
    forget_sender(stream, address)
    _erase_blocks(
        stream, lambda block: concealed(address) in block.addresses or address in block.text.lower()
    )
    _erase_alerts(stream, erased, members, address)

    def plan(tx: Transaction) -> None:
        ACCOUNTS.put(tx, account_key(address), None)
        if erased or reports:
            author.sign(tx, "erased", mails=len(erased))

    stream.transact(plan)
    return len(erased) + reports


def _names_of(address: str) -> set[str]:
    return {address, concealed(address), concealed(mailbox_of(address))} if address else set()


def _erase_alerts(stream: Stream, mail_ids: set[bytes], members: list[Member], address: str = "") -> int:
    """Erases the alerts that these mails raised, or that quote one or name the address. Counts them."""
    quoted, names = {(each.batch_id, each.fingerprint.subject) for each in members}, _names_of(address)

    def edit(_: bytes, alert: Alert) -> Alert | None:
        is_quoting = not alert.mail_id and alert.subject and (alert.batch_id, alert.subject) in quoted
        return (
            None if alert.mail_id in mail_ids or names & {alert.user, alert.sender} or is_quoting else alert
        )

    return sum(ALERTS.edit_all(stream, edit))


def _erase_listed(stream: Stream, mail_ids: set[bytes], address: str = "") -> set[bytes]:
    """Erases what the lists of held and recalled mail say, and returns of which mails they said anything."""
    names, found = _names_of(address), set[bytes]()

    def edit_held(key: bytes, held: Held) -> Held:
        is_erased = mail_in(key) in mail_ids or (address and held.involves(address))
        if is_erased and held.erased() != held:
            found.add(mail_in(key))
        return held.erased() if is_erased else held

    def edit_recalled(_: bytes, copy: Recalled) -> Recalled | None:
        if copy.mail_id in mail_ids or copy.user in names:
            found.add(copy.mail_id)
            return None
        return replace(copy, mail=None) if address and copy.mail and copy.mail.involves(address) else copy

    sum(HELD.edit_all(stream, edit_held))
    sum(RECALLS.edit_all(stream, edit_recalled))
    if address:  # What a host has remarked on its work may name a mailbox.
        sum(
            WORK.edit_all(
                stream, lambda _, each: replace(each, detail="") if address in each.detail else each
            )
        )
    return found


def _erase_blocks(stream: Stream, is_erased: Callable[[CommonBlock], bool]) -> int:
    """Erases the text of common blocks, and returns of how many. Their hashes stay, so they stay common."""
    blank = partial(replace, text="", mail_id=b"", addresses=())
    return sum(COMMON_BLOCKS.edit_all(stream, lambda _, block: blank(block) if is_erased(block) else block))


def _erase_borrowed(stream: Stream, mail_ids: set[bytes], streams: Sequence[Stream]) -> int:
    """Takes a stream's mails out of the others' verdicts, and counts them.

    It comes first, so that asking again finishes it. Another stream may be another customer's, so its audit
    trail does not say who asked.
    """
    others = [each for each in streams if each is not stream and mail_ids]
    author = Author("mailflock", "a mail that its verdict had borrowed was erased")
    return sum(len(_erase_frozen(each, author, lambda mail: mail.id in mail_ids)) for each in others)


def _erase_frozen(stream: Stream, author: Author, is_erased: _IsErased) -> set[bytes]:
    """Takes mails out of pins and corrections, and returns their ids."""
    erased: set[bytes] = set()

    def unless_erased(member: Member) -> Member | None:
        if is_erased(member):
            erased.add(member.id)
        return None if member.id in erased else member

    def is_affected(pin: Pin | None) -> bool:
        return bool(pin and not all(list(map(unless_erased, (*pin.members, *pin.cleared)))))

    # These go first, so that no undo can bring a mail back into a pin that has been gone through.
    sum(STEPS.edit_all(stream, lambda _, step: None if is_affected(step.pin) else step))
    for batch_id, pin in PINS.scan(stream):
        if is_affected(pin) and stream.transact(partial(_erase_from_pin, batch_id, is_erased, author)):
            log.warning("erasure has ended the verdict on %s", public_id(stream.name, batch_id))
    sum(CORRECTIONS.edit_all(stream, lambda _, correction: correction.edited(unless_erased)))
    return erased


def _erase_from_pin(batch_id: bytes, is_erased: _IsErased, author: Author, tx: Transaction) -> bool:
    """Takes mails out of a pin, and says whether that ends a verdict, as no mail is left to know it by."""
    if not (loaded := find_batch(tx, batch_id)) or not loaded.pin:
        return False
    rest = loaded.pin.without(is_erased)
    rest = rest if rest.groups else rest.including(loaded.exemplars)
    repin(tx, loaded, rest if rest.groups else None, "erased", author)
    return bool(loaded.pin.verdict and not rest.groups)
