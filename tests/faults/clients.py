"""Clients that keep posting through a fault, as a careful one does: again, with the same key."""

import json
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from itertools import count

from made_up import copy, mbox, note
from mailflock.detector import Detector
from mailflock.engine.ids import stored_id
from mailflock.settings.loading import Settings
from mailflock.store import sort_keys
from mailflock.store.sweeping import settle_backlogs
from servers import wait_for
from windows import check_invariants

TEMPLATES = 3
_BULK = 6


class Clients:
    """Several that post single mails, and one that posts in bulk."""

    def __init__(self, port, in_bulk=(False,) * 5 + (True,)):
        self.acknowledged = {}
        """By number, the answer."""
        self.refusals = []
        self.broken_connections = []
        self._port, self._in_bulk, self._numbers = port, in_bulk, count(step=_BULK)
        self._stopping, self._deadline = threading.Event(), float("inf")

    def __enter__(self):
        self._pool = ThreadPoolExecutor(len(self._in_bulk))
        self._running = [self._pool.submit(self._keep_posting, each) for each in self._in_bulk]
        return self

    def __exit__(self, failure, *_):
        self._deadline = time.monotonic() + (0 if failure else 30)
        self._stopping.set()
        self._pool.shutdown()
        for each in [] if failure else self._running:
            each.result()

    def wait_until(self, condition):
        wait_for(lambda: [each.result() for each in self._running if each.done()] or condition(), 60)

    def wait_for_mails(self, more=40):
        wanted = len(self.acknowledged) + more
        self.wait_until(lambda: len(self.acknowledged) >= wanted)

    def wait_for_refusals(self, cause, more=20):
        before = len(self.refusals)
        self.wait_until(lambda: sum(cause in each for each in self.refusals[before:]) >= more)

    def check(self, store):
        """The store has each acknowledged mail once, in the batch that was named, and nothing else."""
        answers = self.acknowledged
        members, sizes = checked_window(store)
        assert {each.id: each.batch_id for each in members} == {
            stored_id(each["mail_id"]): stored_id(each["batch_id"]) for each in answers.values()
        }
        assert sizes == Counter(stored_id(each["batch_id"]) for each in answers.values())
        copies = {(_template(number), each["batch_id"]) for number, each in answers.items() if number % 2}
        assert len(copies) == len(dict(copies)) == TEMPLATES

    def _keep_posting(self, in_bulk):
        with closing(HTTPConnection("127.0.0.1", self._port, timeout=60)) as link:
            while not self._stopping.is_set():
                numbers = range(first := next(self._numbers), first + _BULK)
                for some in [numbers] if in_bulk else [[each] for each in numbers]:
                    mails = [copy(_template(each), each) if each % 2 else note(each) for each in some]
                    path, body = ("/v1/mails/bulk", mbox(mails)) if in_bulk else ("/v1/mails", mails[0])
                    while not self._post(link, path, body, some):
                        assert time.monotonic() < self._deadline, "the service did not recover"
                        time.sleep(0.02)

    def _post(self, link, path, body, numbers):
        try:
            link.request("POST", path, body, {"Idempotency-Key": str(numbers[0])})
            response = link.getresponse()
            answers = list(map(json.loads, response.read().splitlines()))
        except (ConnectionError, HTTPException) as error:
            self.broken_connections.append(error)
            link.close()
            return False
        if response.status != 200:
            assert (response.status, response.getheader("Retry-After")) == (503, "5"), answers
            self.refusals.append(answers[0]["detail"])
            return False
        for number, answer in zip(numbers, answers, strict=True):
            if "error" in answer:
                assert answer["error"]["status"] == 503, answer
            else:
                assert self.acknowledged.setdefault(number, answer)["mail_id"] == answer["mail_id"]
        return all(number in self.acknowledged for number in numbers)


def checked_window(store):
    """Checks the window, and returns its mails and the size of each batch."""
    with Detector(Settings(store=store)) as detector:
        stream = detector.stream("default")
        settle_backlogs(stream)  # Or a worker's sweep might, between two of these reads.
        window = stream.window
        entries = window.page(sort_keys.ARRIVALS, sort_keys.end_of(sort_keys.ARRIVALS), 100_000)
        members = window.mails(sort_keys.ids_of(entries))
        check_invariants(stream, list({key for each in members[:500] for key in each.fingerprint.keys}))
        batches = stream.batches(list({each.batch_id for each in members}))
    return members, {each.batch.id: each.batch.size for each in batches}


def _template(number):
    return number // 2 % TEMPLATES
