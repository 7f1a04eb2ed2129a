"""A batch's backlog: a record that writers can add to without conflict. An entry lists each that is there.

`redis/lua/commit.lua` does the same inside Redis.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace

from mailflock.store.change import Change
from mailflock.store.items import ID_BYTES

RECORD = b"backlog:"
ENTRY = b"b"


def backlog_keys(change: Change) -> list[bytes]:
    """Of the records that `resolved` needs."""
    return [RECORD + each for each in change.settled | change.or_backlog]


def resolved(
    change: Change,
    revisions: Mapping[bytes, int],
    records: Mapping[bytes, bytes],
    has_exemplars: Callable[[bytes], bool],
) -> tuple[Change, dict[bytes, bytes]] | None:
    """The change as plain writes, and the backlogs that remain of its batches. None for a conflict."""
    moved = {each for each, seen in change.expected_revisions.items() if revisions.get(each, 0) != seen}
    if not all(each in change.or_backlog and each in revisions and has_exemplars(each) for each in moved):
        return None
    before = {each: records.get(RECORD + each, b"") for each in change.settled | change.or_backlog}
    after = {
        each: backlog + change.or_backlog[each] if each in moved else backlog[change.settled.get(each, 0) :]
        for each, backlog in before.items()
    }
    if changed := {each: backlog for each, backlog in after.items() if backlog != before[each]}:
        change = replace(
            change,
            put_batches=[each for each in change.put_batches if each.id not in moved],
            postings=[each for each in change.postings if each.id not in moved],
            put_entries=[each for each in change.put_entries if each[-ID_BYTES:] not in moved],
            drop_entries=[each for each in change.drop_entries if each[-ID_BYTES:] not in moved],
            put_records=dict(change.put_records),
        )
        for each, backlog in changed.items():
            change.put_records[RECORD + each] = backlog
            (change.put_entries if backlog else change.drop_entries).append(ENTRY + each)
    return change, {each: backlog for each, backlog in after.items() if backlog}
