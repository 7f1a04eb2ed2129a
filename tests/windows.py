"""Looking into a window."""

from collections import Counter

from mailflock.store.postings import ids_in
from mailflock.window import index, sort_keys
from mailflock.window.ids import split_id
from mailflock.window.records.audit import Author
from mailflock.window.records.excerpts import EXCERPTS
from mailflock.window.records.pinned_batches import PINS, pinned_keys, with_pins
from mailflock.window.stored import load_batches

OPERATOR = Author("operator", "", 3600)


def stored(public_id):
    return split_id(public_id)[1]


def check_invariants(window, keys):
    entries = window.page(b"", b"\xff", 100_000)
    members = window.mails(
        sort_keys.ids_of([each for each in entries if each.startswith(sort_keys.ARRIVALS)])
    )
    sizes, pins = Counter(member.batch_id for member in members), dict(PINS.scan(window))
    loaded = with_pins(window, load_batches(window, list({*sizes, *pins})))
    batches = [each.batch for each in loaded]
    assert window.counts() == (len(members), len({*sizes, *pins}))
    assert Counter({batch.id: batch.in_window for batch in batches}) == sizes
    assert all(batch.size >= batch.in_window for batch in batches)
    assert {batch.id for batch in batches if batch.pinned} == set(pins)
    for batch, exemplars, *_ in loaded:
        assert {each.batch_id for each in exemplars} == ({batch.id} if batch.in_window else set())

    listed = {batch.id for batch in batches if batch.size > 1}
    required = {
        *map(sort_keys.arrival_entry, members),
        *(sort_keys.member_entry(member) for member in members if member.batch_id in listed),
        *(entry for each in loaded for entry in sort_keys.ranking_entries(each.stored or each.batch)),
    }
    of_mails = {each for each in entries if each[:1] in b"amsgt"}
    assert (
        required <= of_mails <= required | {sort_keys.member_entry(m) for m in members if m.batch_id in pins}
    )
    behind = [each for each in entries if each.startswith(sort_keys.BACKLOGS)]
    assert set(sort_keys.ids_of(behind)) == {each.batch.id for each in loaded if each.backlog}
    assert set(dict(EXCERPTS.scan(window))) == {each for batch in batches for each in batch.excerpted}

    allowed = {(key, each.batch.id) for each in loaded for key in index.keys_of(each.exemplars)}
    allowed |= {(key, each.batch.id) for each in loaded for key in index.blocks_of(each.exemplars)}
    allowed |= {(index.pinned(key), each.batch.id) for each in loaded for key in pinned_keys(each.pin)}
    allowed |= {(index.copy_key(each.fingerprint), each.batch_id) for each in members}
    postings = window.look_up([*keys, *map(index.pinned, keys)])
    assert {(key, each) for key, ids in postings.items() for each in ids_in(ids)} <= allowed
