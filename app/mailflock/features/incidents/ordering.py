"""Turns an order to release, delete, recall or restore into work for the hosts that may have each mail."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from mailflock.engine.batch import LoadedBatch
from mailflock.engine.ids import ID_BYTES, SAFE_QUEUE_ID
from mailflock.engine.member import Member
from mailflock.engine.model import Model
from mailflock.errors import InputError
from mailflock.features.audit.trail import Author
from mailflock.features.corrections.merging import finish_merges
from mailflock.features.incidents.agents import Agent, agents_of
from mailflock.features.incidents.freeing import why_held_stays, why_others_keep, why_recalled_stays
from mailflock.features.incidents.held_mail import BY_BATCH, HELD, Held, also_held, held_records, mail_in
from mailflock.features.incidents.recall import recallable, recalled_in
from mailflock.features.incidents.work import WORK, Task, Work, mail_of, work_key, work_on
from mailflock.settings import Settings
from mailflock.settings.agent import Program
from mailflock.store.queries import batch_named, find_batch, ids_of_batch, member_pages
from mailflock.store.stream import MAILS_A_COMMIT, Stream
from mailflock.store.transaction import Transaction

NO_TEXT = "a recall needs the recipients' addresses, which are not stored with `keep_text` off"


@dataclass
class Order:
    """One order in one stream. Giving it again does no harm, so one that was cut short can be."""

    stream: Stream
    task: Task
    author: Author
    model: Model
    settings: Settings
    is_forced: bool = False
    """It also frees mail that may be spam."""
    all_users: bool = False
    streams: Sequence[Stream] = ()
    """These are all the site's streams, as a held mail may be in several."""
    foreign: Sequence[Stream] = ()
    """Of those, these are not the author's, so not even a forced order overrules them."""
    command: Agent | None = None
    """The host of the command that gives the order, if that command can do its share."""
    id: bytes = field(default_factory=lambda: os.urandom(8))
    mails: int = 0
    """How many mails it has made work for."""
    staying: Counter[str] = field(default_factory=Counter)
    """By the reason, how many held mails or recalled copies it leaves where they are."""

    def for_batch(self, batch_id: bytes) -> None:
        finish_merges(self.stream)
        if self.task == "restore":
            self._restore(batch_id)
        elif self.task == "recall":
            loaded = batch_named(self.stream, batch_id)
            for members in member_pages(self.stream, loaded):
                self.recall(loaded, members)
        else:
            for each in ids_of_batch(self.stream, batch_id):
                for page in HELD.list_pages(self.stream, BY_BATCH + each):
                    self.for_held(dict(page))

    def for_held(self, records: dict[bytes, Held]) -> None:
        records = {key: held for key, held in records.items() if not held.outcome}
        stays = self._why_they_stay(records)

        def plan(tx: Transaction) -> Counter[str]:
            found = HELD.get_all(tx, list(records)).items()
            return Counter(stays.get(key) or self._for_one(tx, key, held) for key, held in found)

        reasons = self.stream.transact(plan)
        self.mails += reasons.pop("", 0)
        self.staying += reasons

    def recall(self, loaded: LoadedBatch, members: Sequence[Member], unless_since: float = 0) -> None:
        """Orders the recall of these mails. With `unless_since`, that is only where nobody has decided.

        It then leaves mail that was released, and mail on which a host has had work since that time.
        """
        if not self.settings.keep_text:
            raise InputError(NO_TEXT)
        hosts = self._mailbox_hosts()
        held = held_records(self.stream, loaded.ids, [each for each in members if each.action == "hold"])
        left = {
            mail_in(key) for key, each in held.items() if unless_since or each.outcome in (None, "deleted")
        }
        members = [each for each in members if each.id not in left or each.former_queue_id]
        reached = recallable(members, loaded, self.stream, self.model, self.settings.margin)
        self._in_mailboxes(loaded.ids, [(each.id, host) for each in reached for host in hosts], unless_since)

    def _restore(self, batch_id: bytes) -> None:
        ids, copies = ids_of_batch(self.stream, batch_id), recalled_in(self.stream, batch_id)
        stays = {} if self.is_forced else why_recalled_stays(self.stream, batch_id, copies, self.model)
        hosts, wanted = self._mailbox_hosts(), list[tuple[bytes, str]]()
        for key, copy in copies.items():
            having = [host for host in hosts if copy.host in ("", host)]
            if key in stays or not having:
                self.staying[stays.get(key) or f"no agent runs on {copy.host}"] += 1
            else:
                wanted += [(copy.mail_id, host) for host in having]
        # A recall that is still under way must not go on behind its undo.
        loaded = find_batch(self.stream, batch_id)
        if self.is_forced or not (loaded and loaded.holds_back):
            staying = {copies[key].mail_id for key in stays}
            for key, work in work_on(self.stream, ids).items():
                if work.task == "recall" and work.due and work.host in hosts and mail_of(key) not in staying:
                    wanted.append((mail_of(key), work.host))
        self._in_mailboxes(ids, list(dict.fromkeys(wanted)))

    def _why_they_stay(self, records: dict[bytes, Held]) -> dict[bytes, str]:
        if self.task == "delete":
            return {
                key: "it is also to another customer, so only the site's admin can delete it"
                for key, held in records.items()
                if any(held.is_shared or also_held(each, held) for each in self.foreign)
            }
        doubts = {} if self.is_forced else why_held_stays(self.stream, records, self.model, self.streams)
        # Whoever posts a mail chooses its queue id, so this also covers mail that is not marked as shared.
        return doubts | why_others_keep(records, self.foreign, self.model)

    def _for_one(self, tx: Transaction, key: bytes, held: Held) -> str:
        """Writes the work on a held mail, or else returns why there is none."""
        if not SAFE_QUEUE_ID.fullmatch(held.queue_id):
            return "its queue id is not one of Postfix's"
        # Mail may name no server, or another name of one. Then any queue may have it.
        queues = self._hosts("postfix")
        own = [each for each in queues if each.server == held.server.lower()]
        hosts = own or queues
        keys = {
            work_key(key[:ID_BYTES], mail_in(key), each.host, key[ID_BYTES:]): each.host for each in hosts
        }
        earlier = WORK.get_all(tx, list(keys))
        if held.outcome or any(
            each.is_begun and each.due and each.task != self.task for each in earlier.values()
        ):
            return "another order for it is being carried out"
        for each, host in keys.items():
            self._put(tx, each, host, earlier.get(each), held=key[ID_BYTES:], is_its_server=bool(own))
        return "" if hosts else "no agent runs on its mail server"

    def _in_mailboxes(
        self, ids: list[bytes], wanted: list[tuple[bytes, str]], unless_since: float = 0
    ) -> None:
        def plan(some: Iterable[tuple[bytes, str]], tx: Transaction) -> None:
            for mail_id, host in some:
                # The work may be under the id that the batch had before a merge.
                found = WORK.get_all(tx, [work_key(each, mail_id, host) for each in ids])
                key, earlier = next(iter(found.items()), (work_key(ids[0], mail_id, host), None))
                if not (unless_since and earlier and earlier.time >= unless_since):
                    self._put(tx, key, host, earlier, all_users=self.all_users)

        for at in range(0, len(wanted), MAILS_A_COMMIT):
            self.stream.transact(partial(plan, wanted[at : at + MAILS_A_COMMIT]))
        self.mails += len(dict(wanted))

    def _put(self, tx: Transaction, key: bytes, host: str, earlier: Work | None, **details: Any) -> None:
        is_begun = bool(earlier and earlier.due and earlier.is_begun and earlier.task == self.task)
        has_agent = not (self.command and self.command.host == host)
        about = self.task, host, self.id, tx.now, self.author.name, self.author.note
        WORK.put(tx, key, Work(*about, has_agent=has_agent, due=tx.now, is_begun=is_begun, **details))
        tx.change.must_last = True

    @cached_property
    def _agents(self) -> list[Agent]:
        return agents_of(self.stream)

    def _hosts(self, program: Program) -> list[Agent]:
        known = {each.host: each for each in filter(None, (*self._agents, self.command))}
        return [each for each in known.values() if program in each.programs]

    def _mailbox_hosts(self) -> list[str]:
        if hosts := self._hosts("dovecot"):
            return [each.host for each in hosts]
        raise InputError(
            "no agent runs on Dovecot's host; start one, or run `mailflock recall` there as root"
        )
