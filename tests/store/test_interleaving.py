"""Two workers do everything at once on one store, and either may be killed at any step.

Before and after each call that a worker makes to the store, the other may do a whole job of its own. A seed
decides the jobs, their order and the ids. A kill is a worker that never makes its next call.
"""

import random
from collections import Counter
from contextlib import suppress
from itertools import count

import pytest

from made_up import copy
from mailflock.engine.ids import stored_id
from mailflock.errors import InputError
from mailflock.features.audit.trail import AUDIT, Author
from mailflock.features.corrections import merging, splitting
from mailflock.features.privacy.erasure import erase_mail
from mailflock.features.upkeep import sweep
from mailflock.features.verdicts import verdicts
from mailflock.reading.digests import digest
from mailflock.reading.envelope import Envelope
from mailflock.store import members, queries
from mailflock.store.stream import Stream
from windows import OPERATOR, check_invariants

pytestmark = pytest.mark.parametrize("store", ["sqlite", "redis"], indirect=True)


class Killed(BaseException):
    pass


class Interrupted:
    """A store's real window, with a hook around each call."""

    def __init__(self, window, hook):
        self._window, self._hook = window, hook

    def __getattr__(self, name):
        def call(*arguments, **options):
            self._hook()
            result = getattr(self._window, name)(*arguments, **options)
            self._hook()
            return result

        return call


class Site:
    def __init__(self, open_detector, seed, erases):
        self.chance, self.busy, self.numbers = random.Random(seed), [], count()
        self.sent, self.answers, self.erased, self.given, self.happened = {}, {}, set(), [], Counter()
        self.jobs = [self.post] * 8 + [self.retry, self.give, self.merge] * 2
        self.jobs += [self.lift, self.split, self.sweep] + [self.erase] * erases
        self.workers = [open_detector(store_timeout=30) for _ in range(2)]
        for each in self.workers:
            window = Interrupted(each.stream("default").window, self.interrupt)
            each.streams["default"] = Stream("default", window, 1000, patience=30)

    def do_a_job(self, worker):
        job = self.chance.choice(self.jobs) if len(self.answers) > 5 else self.post
        self.busy.append(worker)
        with suppress(Killed, InputError):
            job(worker, worker.stream("default"))
            self.happened[job.__name__] += 1
        self.busy.pop()

    def interrupt(self):
        luck = self.chance.random() if self.busy else 1
        if luck < 0.012:
            self.happened["kill"] += 1
            raise Killed
        if luck < 0.07 and len(self.busy) == 1:
            self.do_a_job(self.workers[self.busy[0] is self.workers[0]])

    def some_answer(self):
        return self.chance.choice(list(self.answers.values()))

    def some_batch(self):
        return stored_id(self.some_answer().batch_id)

    def send(self, worker, key):
        self.answers[key] = worker.submit(self.sent[key], Envelope(queue_id=key), idempotency_key=key)

    def post(self, worker, _):
        number = next(self.numbers)
        self.sent[f"K{number}"] = copy(self.chance.randrange(3) + number // 12, number)
        self.send(worker, f"K{number}")

    def retry(self, worker, _):
        self.send(worker, self.chance.choice([key for key in self.sent if key not in self.erased]))

    def give(self, _, stream):
        author, batch_id = Author("operator", f"note {next(self.numbers)}"), self.some_batch()
        action = self.chance.choice(["hold", "reject", "allow"])
        verdicts.give(stream, batch_id, verdicts.new_verdict(action, author, None, stream.now), author)
        self.given.append((author.note, batch_id))

    def lift(self, _, stream):
        verdicts.lift(stream, self.chance.choice(self.given or [("", b"no batch")])[1], OPERATOR)

    def merge(self, _, stream):
        merging.merge(stream, self.some_batch(), self.some_batch(), OPERATOR)

    def split(self, _, stream):
        for each in stream.mails([stored_id(self.some_answer().mail_id)]):
            splitting.split(stream, splitting.Wanted(each.batch_id, [each.id]), OPERATOR)

    def erase(self, _, stream):
        self.erased.add(key := self.chance.choice(list(self.answers)))
        erase_mail(stream, stored_id(self.answers[key].mail_id), OPERATOR)

    def sweep(self, worker, stream):
        list(sweep(stream, worker.settings))


@pytest.mark.parametrize("seed", range(4))
def test_no_verdict_ends_unaudited_and_counts_stay_exact(open_detector, monkeypatch, seed):
    # So that a merge of these small batches takes many commits.
    monkeypatch.setattr(merging, "MAILS_A_COMMIT", 2)
    monkeypatch.setattr("mailflock.engine.batch.MAX_EXEMPLARS", 3)
    monkeypatch.setattr(members, "MAX_EXEMPLARS", 3)
    monkeypatch.setattr("os.urandom", random.Random(seed).randbytes)
    site = Site(open_detector, seed, erases=seed % 2)
    worker, stream = site.workers[0], site.workers[0].stream("default")
    wanted = {job.__name__ for job in site.jobs} | {"kill"}
    for step in range(1000):
        if step >= 120 and wanted == set(site.happened):
            break
        site.do_a_job(site.chance.choice(site.workers))
        if step % 5 == 0:
            check_invariants(stream)
    assert wanted == set(site.happened)

    # Clients send again what was not answered, and the sweep finishes what a kill cut short.
    for key in site.sent.keys() - site.answers.keys():
        site.send(worker, key)
    site.sweep(worker, stream)
    check_invariants(stream)
    mails = stream.mails([each for page in queries.mail_id_pages(stream, 500) for each in page.items])
    stored = Counter(each.retry_key for each in mails)
    assert all(stored[digest(key, 16)] == 1 for key in site.sent.keys() - site.erased)
    assert max(stored.values()) == 1
    batches = [each.batch for each in stream.batches(list({each.batch_id for each in mails}))]
    assert not any(each.merging for each in batches)
    if not site.erased:
        assert [each.size for each in batches] == [each.in_window for each in batches]

    entries = [entry for _, entry in AUDIT.scan(stream)]
    begun = {each.after.note for each in entries if each.event == "set"}
    ended = {each.before.note for each in entries if each.before and each.before != each.after}
    for note, batch_id in site.given:
        loaded = queries.find_batch(stream, batch_id)
        stands = bool(loaded and loaded.verdict and loaded.verdict.note == note)
        assert (note in begun, stands) == (True, note not in ended)


@pytest.mark.parametrize("step", range(1, 5))
def test_a_mail_joins_the_merged_batch_at_whichever_step_the_merge_comes(open_detector, step):
    one, other, steps = open_detector(), open_detector(), count(1)
    source, target = (
        stored_id([other.submit(copy(each, n)) for n in range(3)][-1].batch_id) for each in (1, 2)
    )

    def merge_once():
        if is_armed and next(steps) == step:
            merging.merge(other.stream("default"), source, target, OPERATOR)

    is_armed = False
    stream = one.streams["default"] = Stream(
        "default", Interrupted(one.stream("default").window, merge_once), 99
    )
    is_armed = True
    assert not one.submit(copy(1, 9, Subject="Quite another matter")).new_batch
    assert [each.batch.size for each in stream.batches([source, target])] == [7]
