"""Looking into a window."""

from collections import Counter

from mailflock.policy.audit import Author
from mailflock.window import index, orders
from mailflock.window.excerpts import EXCERPTS
from mailflock.window.ids import split_id
from mailflock.window.pinning import PINS, with_pins

OPERATOR = Author("operator", "", 3600)


def stored(public_id):
    return split_id(public_id)[1]


def check_invariants(window, keys):
    entries = window.page(b"", b"\xff", 100_000)
    members = window.mails(orders.ids_of([each for each in entries if each.startswith(orders.ARRIVALS)]))
    sizes, pins = Counter(member.batch_id for member in members), dict(PINS.scan(window))
    loaded = with_pins(window, window.batches(list({*sizes, *pins})))
    batches = [each.batch for each in loaded]
    assert window.counts() == (len(members), len({*sizes, *pins}))
    assert Counter({batch.id: batch.in_window for batch in batches}) == sizes
    assert all(batch.size >= batch.in_window for batch in batches)
    assert {batch.id for batch in batches if batch.pinned} == set(pins)
    for batch, exemplars, _ in loaded:
        assert {each.batch_id for each in exemplars} == ({batch.id} if batch.in_window else set())

    listed = {batch.id for batch in batches if batch.size > 1}
    required = {
        *map(orders.arrival_entry, members),
        *(orders.member_entry(member) for member in members if member.batch_id in listed),
        *(entry for batch in batches for entry in orders.ranking_entries(batch)),
    }
    of_mails = {each for each in entries if each[:1] in b"amsgt"}
    assert required <= of_mails <= required | {orders.member_entry(m) for m in members if m.batch_id in pins}
    assert set(dict(EXCERPTS.scan(window))) == {each for batch in batches for each in batch.excerpted}

    allowed = {(key, each.batch.id) for each in loaded for key in index.keys_of(each.exemplars)}
    allowed |= {(index.pinned(key), each.batch.id) for each in loaded for key in index.keys_of(each.pinned)}
    allowed |= {(index.copy_key(each.fingerprint), each.batch_id) for each in members}
    postings = window.look_up([*keys, *map(index.pinned, keys)])
    assert {(key, each) for key, ids in postings.items() for each in index.ids_in(ids)} <= allowed
