"""Operators and sweeps get their turn at a batch while several workers add to it."""

import json
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import count

import pytest

from benchmarks.clients import Route
from benchmarks.distance import far_redis
from faults.clients import checked_window
from made_up import copy, mbox, words
from servers import wait_for

PATIENT = {"store_timeout": "10s"}


def reworded(template, number):
    """Different enough to become an exemplar."""
    return copy(template, number) + words(f"filler {number}", 25).encode() + b"\n"


@pytest.fixture
def url(redis_server):
    with far_redis(redis_server.port) as url:
        yield url


@contextmanager
def arriving(service, templates, query=""):
    """Yields the answers so far."""
    route, numbers, answers, done = (
        Route(service.port, f"/v1/mails{query}"),
        count(10_000),
        [],
        threading.Event(),
    )

    def keep_posting():
        with closing(route.connect()) as link:
            while not done.is_set():
                number = next(numbers)
                answers.append(
                    json.loads(route.post(link, reworded(templates[number % len(templates)], number)))
                )

    wait_for(lambda: service.log.count("uses the model") == 2)
    with ThreadPoolExecutor(8) as pool:
        posting = [pool.submit(keep_posting) for _ in range(8)]
        try:
            wait_for(lambda: len(answers) > 50)
            yield answers
        finally:
            done.set()
    for each in posting:
        each.result()


def filled(service, template, mails):
    lines = service.post("/v1/mails/bulk", content=mbox([reworded(template, n) for n in range(mails)])).text
    return list(map(json.loads, lines.splitlines()))


def test_a_batch_is_split_while_its_mail_arrives(serve, url, redis_server):
    service = serve("--store", url, "--workers", "2", **PATIENT)
    first = filled(service, 1, 300)
    with arriving(service, [1]) as answers:
        path, mail_ids = (
            f"/v1/batches/{first[0]['batch_id']}/split",
            [each["mail_id"] for each in first[:200]],
        )
        service.post(path, json={"mail_ids": mail_ids}).raise_for_status()
    members, sizes = checked_window(redis_server.url)
    assert (len(members), len(sizes)) == (300 + len(answers), 2)
    assert sizes == Counter(each.batch_id for each in members)


def test_two_batches_are_merged_while_their_mail_arrives_and_that_is_recorded_once(serve, url, redis_server):
    service = serve("--store", url, "--workers", "2", **PATIENT)
    source, target = (filled(service, template, 400)[0]["batch_id"] for template in (1, 2))
    with arriving(service, [1, 2]) as answers:
        service.post(f"/v1/batches/{source}/merge", json={"into": target}).raise_for_status()
    assert list(checked_window(redis_server.url)[1].values()) == [800 + len(answers)]
    assert len(service.read("/v1/corrections")["items"]) == 1


def test_sizes_alerts_and_the_window_stay_exact(serve, url, redis_server):
    service = serve("--store", url, "--workers", "2", window_size=100, alert_recipients=150, **PATIENT)
    with arriving(service, [1], "?user=sales") as answers:
        wait_for(lambda: len(answers) > 300, 120)
    assert sorted(each["batch_size"] for each in answers) == list(range(1, len(answers) + 1))
    assert [each["recipients"] for each in service.read("/v1/alerts")["items"]] == [150]
    assert [each["size"] for each in service.read("/v1/batches", min_size=len(answers))["items"]] == [
        len(answers)
    ]
    wait_for(lambda: service.metric('mailflock_window_mails{stream="default"}') == 100)
    checked_window(redis_server.url)
