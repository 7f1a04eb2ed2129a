import json
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import pytest

from faults.clients import checked_window
from made_up import copy, mbox, note
from mailflock.engine.ids import stored_id
from servers import wait_for

TEMPLATES, COPIES, CLIENTS, BULK = 20, 24, 12, 16
# This is about races. The model scores some copies of 12 just above 0 against 9 and 17, in any order.
SEEDS = [*range(12), *range(13, 20), 22]


@pytest.fixture(scope="module")
def posts():
    """Of mails with their templates. The first copies go singly and side by side, so that workers race."""
    copies = [[(each, copy(each, number)) for number in range(COPIES)] for each in SEEDS]
    rest = [mail for each in copies for mail in each[CLIENTS:]]
    rest += [(None, note(number)) for number in range(TEMPLATES * COPIES)]
    random.Random(0).shuffle(rest)
    singles = [[mail] for each in copies for mail in each[:CLIENTS]]
    return singles + [rest[at : at + BULK] for at in range(0, len(rest), BULK)]


def answers_to(port, key, mails):
    path, body = ("/v1/mails/bulk", mbox(mails)) if mails[1:] else ("/v1/mails", mails[0])
    # A new connection for each, as one that is kept stays with its worker.
    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as link:
        link.request("POST", path, body, {"Idempotency-Key": str(key)})
        answers = list(map(json.loads, link.getresponse().read().splitlines()))
    statuses = {each.get("error", each).get("status", 200) for each in answers}
    assert statuses <= {200, 503}, answers
    return statuses == {200} and answers


def test_copies_that_reach_four_workers_at_once_make_one_batch_a_template(serve, store, posts):
    service = serve("--store", store, "--workers", "4")
    wait_for(lambda: service.get("/readyz").is_success)

    def post(key):
        templates, mails = zip(*posts[key], strict=True)
        answers = wait_for(lambda: answers_to(service.port, key, mails))
        return list(zip(templates, (stored_id(each["batch_id"]) for each in answers), strict=True))

    with ThreadPoolExecutor(CLIENTS) as pool:
        placed = [each for some in pool.map(post, range(len(posts))) for each in some]
    members, sizes = checked_window(store)
    assert len(members) == 2 * TEMPLATES * COPIES
    assert sizes == Counter(batch for _, batch in placed)
    campaigns = {(template, batch) for template, batch in placed if template is not None}
    assert [sizes[batch] for _, batch in campaigns] == [COPIES] * TEMPLATES
    assert len(service.read("/v1/batches")["items"]) == TEMPLATES
