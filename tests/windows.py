"""Looking into a window."""

from collections import Counter

from mailflock.engine.ids import ids_in, split_id
from mailflock.features.audit.trail import Author
from mailflock.features.verdicts import verdicts
from mailflock.store import index, sort_keys
from mailflock.store.members import EXCERPTS
from mailflock.store.tables import PINS

OPERATOR = Author("operator")


def give(detector, batch_id, action, lasts=None):
    name, stored = split_id(batch_id)
    stream = detector.stream(name)
    verdicts.give(stream, stored, verdicts.new_verdict(action, OPERATOR, lasts, stream.now), OPERATOR)


def check_invariants(stream, keys=()):
    """Checks counts, exemplars and lists against the mails, and that these keys name nothing that is gone."""
    window = stream.window
    entries = window.page(b"", b"\xff", 1_000_000)

    def listed_under(prefix):
        return sort_keys.ids_of([each for each in entries if each.startswith(prefix)])

    members = window.mails(listed_under(sort_keys.ARRIVALS))
    sizes, pins = Counter(member.batch_id for member in members), dict(PINS.scan(stream))
    ids = list({*sizes, *pins, *listed_under(sort_keys.UNFINISHED_MERGES)})
    loaded, stored = stream.batches(ids), window.batches(ids)
    batches = [each.batch for each in loaded]
    assert window.counts() == (len(members), len(ids))
    assert Counter({batch.id: batch.in_window for batch in batches}) == sizes
    assert {batch.id for batch in batches if batch.pinned} == set(pins)
    for batch, exemplars, *_ in loaded:
        if not batch.merging:
            assert batch.size >= batch.in_window
            assert {each.batch_id for each in exemplars} == ({batch.id} if batch.in_window else set())

    listed = {batch.id for batch in batches if batch.size > 1 or batch.merging}
    required = {
        *(sort_keys.ARRIVALS + sort_keys.position_of(member) for member in members),
        *(sort_keys.member_entry(member) for member in members if member.batch_id in listed),
        *(entry for each in stored for entry in sort_keys.batch_entries(each.batch)),
    }
    of_mails = {each for each in entries if each[:1] in b"amsgtj"}
    assert (
        required <= of_mails <= required | {sort_keys.member_entry(m) for m in members if m.batch_id in pins}
    )
    assert set(listed_under(sort_keys.BACKLOGS)) == {each.batch.id for each in stored if each.backlog}
    assert set(dict(EXCERPTS.scan(stream))) == {each for batch in batches for each in batch.excerpted}

    allowed = {(key, each.batch.id) for each in loaded for key in index.keys_of(each.exemplars)}
    allowed |= {
        (index.pinned_key(key), each.batch.id) for each in loaded for key in index.keys_of(each.pinned)
    }
    allowed |= {(index.copy_key(each.fingerprint), each.batch_id) for each in members}
    postings = window.look_up([*keys, *map(index.pinned_key, keys)])
    assert {(key, each) for key, ids in postings.items() for each in ids_in(ids)} <= allowed
