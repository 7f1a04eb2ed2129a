"""Whatever is stored comes back, and the stores cannot be told apart."""

import random
from itertools import count
from types import UnionType
from typing import Union, get_args, get_origin, get_type_hints

import msgspec
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mailflock.engine.batch import Batch, join_of
from mailflock.engine.ids import ID_BYTES
from mailflock.engine.member import Member
from mailflock.engine.pin import Pin, Verdict
from mailflock.features.backup.export_file import readable, restored
from mailflock.features.upkeep import TABLES
from mailflock.reading.fingerprint import Fingerprint
from mailflock.reading.layout import KEY_BYTES
from mailflock.store.change import NO_REVISION, Change, Posting
from mailflock.store.interface import pack, unpack_batch, unpack_mail
from mailflock.store.urls import open_store

ids = st.binary(min_size=ID_BYTES, max_size=ID_BYTES)
texts, times = st.text(max_size=12), st.floats(0, 2**33)
members = st.builds(
    Member,
    id=ids,
    arrival=st.integers(0, 2**53),
    time=times,
    fingerprint=st.builds(Fingerprint, st.binary(), st.binary(), texts),
    sender=texts,
    recipients=st.lists(texts, max_size=3).map(tuple),
    client_address=texts,
    retry_key=st.binary(),
    retry_content=st.integers(0, 2**64 - 1),
    score=st.none() | st.floats(-100, 100),
    action=...,
    former_queue_id=texts,
)
histories = st.lists(members, min_size=1, max_size=4)


def batch_of(history):
    batch = Batch(history[0].id, tallies={each.retry_content: ((each.time, 1),) for each in history})
    return batch.joined_by(list(map(join_of, history)))


@given(histories)
def test_mails_and_batches_come_back_as_they_were_packed(history):
    assert [unpack_mail(pack(each)) for each in history] == history
    assert unpack_batch(pack(batch_of(history))) == batch_of(history)


@given(members, st.integers(4, len(Member.__struct_fields__)))
def test_a_mail_from_before_its_later_fields_gets_their_defaults(member, fields):
    earlier = msgspec.structs.astuple(member)[:fields]
    assert unpack_mail(msgspec.msgpack.encode(earlier)) == Member(*earlier)


def filled(kind):
    """Returns a strategy for a type, which also fills in each field that has a default."""
    if hasattr(kind, "__struct_fields__") or hasattr(kind, "_fields"):
        return st.builds(kind, **{name: filled(each) for name, each in get_type_hints(kind).items()})
    origin, parts = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return st.one_of(map(filled, parts))
    if origin is dict:
        return st.dictionaries(*map(filled, parts), max_size=2)
    if origin is tuple and parts[-1] is not ...:
        return st.tuples(*map(filled, parts))
    if origin in (tuple, list):
        return st.lists(filled(parts[0]), max_size=2).map(origin)
    return {float: times, str: texts, int: st.integers(0, 2**64 - 1)}.get(kind, st.from_type(kind))


def after_an_export(value, kind):
    return restored(msgspec.json.decode(msgspec.json.encode(readable(value))), kind)


@given(histories, st.none() | filled(Verdict))
def test_pins_and_batches_come_back_from_an_export(history, verdict):
    for value in (batch_of(history), Pin((tuple(history),), verdict, merged=(history[0].id,))):
        assert after_an_export(value, type(value)) == value


@pytest.mark.parametrize("table", [each for each in TABLES if each.is_exported], ids=lambda each: each.name)
@settings(max_examples=8, suppress_health_check=list(HealthCheck))
@given(st.data())
def test_every_field_of_every_record_comes_back_from_an_export(table, data):
    record = data.draw(filled(table.kind))
    assert after_an_export(record, table.kind) == record


# Few, so that changes meet. Some ids are found again across the border of two others, and some of these
# bytes mean something to Lua's patterns or Redis's ranges.
IDS = [bytes(8), b"\xff" * 8, b"aaaabbbb", b"bbbbaaaa", b"bbbbcccc", b"%a.(-[+\0"]
KEYS = [each[:KEY_BYTES] for each in IDS] + [(2**10).to_bytes(KEY_BYTES)]
NAMES = [b"\0", b"a", b"a\0", b"a\xff", b"(", b"+", b"-", b"\xff"]
EXEMPLAR = Member(b"exemplar", 1, 1, Fingerprint(b"", b"", ""))


def some_change(chance, window):
    """One that a writer could make. About one in five expects what is no longer so."""

    def some(choices):
        return chance.sample(choices, chance.randint(0, min(3, len(choices))))

    def seen(value, other):
        return other if chance.random() < 0.04 else value

    mails = [each.id for each in window.mails(IDS)]
    revisions = {batch.id: batch.revision for batch, *_ in window.batches(IDS)}
    keys, names, touched = some(KEYS), some(NAMES) or NAMES[:1], some(IDS)
    dropped, emptied = some(seen(mails, IDS)), [each for each in some(touched) if each in revisions]
    kept = [each for each in touched if each not in emptied]
    joined = some(kept)
    free = [each for each in IDS if each in dropped or each not in mails]
    return Change(
        expected_revisions={
            each: NO_REVISION
            if each in joined[:1] and each in revisions
            else seen(revisions.get(each, 0), 1000)
            for each in touched
        },
        or_backlog={each: chance.choice(NAMES) for each in joined},
        settled={each: chance.randint(0, 2) for each in kept if each in revisions}
        | dict.fromkeys(emptied, 1000),
        expected_postings={key: seen(ids, IDS[0]) for key, ids in window.look_up(keys).items()},
        expected_records={
            name: seen(each, b"x") for name, each in zip(names, window.records(names), strict=True)
        },
        put_mails={
            each: Member(each, 1, chance.random(), Fingerprint(b"\0", b"", "é")) for each in some(free)
        },
        drop_mails=dropped,
        put_batches={
            each: Batch(each, revisions.get(each, 0) + 1, chance.choice([(), *[(EXEMPLAR.id,)] * 3]))
            for each in kept
        },
        drop_batches=emptied,
        postings=[Posting(some(KEYS), chance.choice(IDS), chance.randint(0, 4)) for _ in range(4)],
        entries={each: chance.random() < 0.6 for each in some(NAMES + IDS) + some(NAMES + IDS)},
        records={name: chance.choice([b"", b"\0", name]) for name in some(NAMES)},
    )


def all_of(window, above, below, limit):
    pages = [window.page(above, below, limit, descending=each) for each in (False, True)]
    by_id = window.mails(IDS), window.batches(IDS), window.look_up(KEYS), window.records(NAMES)
    return by_id, pages, window.counts(), window.count_between(sorted(NAMES))


@pytest.fixture
def new_windows(store_of_kind):
    stores, numbers = [open_store(store_of_kind(each), 5) for each in ("memory", "sqlite", "redis")], count()
    yield lambda: [store.window(name, 100) for name in [f"s{next(numbers)}"] for store in stores]
    for store in stores:
        store.close()


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 2**32))
def test_the_stores_answer_alike_after_any_changes(new_windows, seed):
    chance, windows, outcomes = random.Random(seed), new_windows(), []
    for window in windows:
        window.commit(Change(put_mails={EXEMPLAR.id: EXEMPLAR}))
    for _ in range(60):
        change = some_change(chance, windows[0])
        asked = (chance.choice([b"", *NAMES]), chance.choice(NAMES), chance.randint(1, 9))
        memory, sqlite, redis = ((each.commit(change), all_of(each, *asked)) for each in windows)
        assert memory == sqlite == redis
        outcomes.append(memory[0] is None)
    assert set(outcomes) == {True, False}
