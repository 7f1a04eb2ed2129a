import itertools
import logging
import re
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from pydantic import ValidationError

from made_up import copy
from mailflock.errors import InputError, StoreError
from mailflock.features.models import published
from mailflock.features.models.files import DEFAULT_MODEL
from mailflock.features.models.published import CONFIGURATION, MODEL_FILES, MODELS_STREAM, Configuration
from mailflock.settings.loading import Settings
from mailflock.store.tables import ONLY
from servers import wait_for

JOINS_NOTHING = 1000


def joins(detector, template):
    return [detector.submit(copy(template, number)).new_batch for number in range(2)] == [True, False]


def test_a_detector_follows_publishing_and_rolling_back(open_detector, publish):
    detector = open_detector()
    publish(open_detector(), JOINS_NOTHING)
    assert (detector.model_name, joins(detector, "a")) == ("default", True)
    detector.refresh_model()
    assert (detector.model_name, joins(detector, "b")) == ("published 1", False)
    assert published.roll_back(detector.models, None) == 0
    detector.refresh_model()
    assert (detector.model_name, joins(detector, "c")) == ("default", True)
    with pytest.raises(InputError, match="nothing to roll back"):
        published.roll_back(detector.models, None)
    published.roll_back(detector.models, 1)
    assert open_detector().model_name == "published 1"


def test_a_published_model_outranks_the_settings_model_and_takes_their_strictness(open_detector, publish):
    publish(open_detector(), JOINS_NOTHING)
    assert not joins(open_detector(model=DEFAULT_MODEL), "a")
    assert joins(open_detector(strictness=-JOINS_NOTHING), "b")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (DEFAULT_MODEL.read_bytes().replace(b'"words.jaccard"', b'"from.later"'), "'from.later'"),
        (DEFAULT_MODEL.read_bytes()[:5000], "truncated"),
        (b'{"a":' + b"[" * 100_000, "not usable"),
    ],
    ids=["incompatible", "cut", "nested"],
)
def test_an_unusable_model_is_logged_once_and_the_old_one_serves(
    open_detector, publish, caplog, content, cause
):
    detector = open_detector()
    publish(detector, 0.01)
    publish(detector, content)
    for _ in range(3):
        detector.refresh_model()
    (logged,) = [each.getMessage() for each in caplog.records if each.levelno == logging.ERROR]
    assert cause in logged
    assert detector.model_name == open_detector().model_name == "published 1"
    assert joins(detector, "a")


def test_a_model_that_was_damaged_in_the_store_is_not_rolled_back_to(open_detector, publish):
    detector = open_detector()
    publish(detector, 0.01)
    publish(detector, 0.02)
    detector.models.transact(lambda tx: MODEL_FILES.put(tx, (1).to_bytes(4), DEFAULT_MODEL.read_bytes()))
    with pytest.raises(InputError, match="damaged"):
        published.roll_back(detector.models, None)
    assert open_detector().model_name == "published 2"


def test_publishing_fails_whole_if_another_came_first(open_detector, publish):
    slow = open_detector()
    publish(open_detector(), JOINS_NOTHING)
    with pytest.raises(StoreError, match="meanwhile"):
        published.publish(slow.models, DEFAULT_MODEL.read_bytes(), slow.in_use, "slow", "")
    assert not joins(open_detector(), "a")


def test_old_models_make_room_but_not_the_one_to_roll_back_to(open_detector, publish):
    detector = open_detector()
    for _ in range(published.MOST_KEPT + 1):
        if publish(detector, 0.01) > 1:
            assert published.roll_back(detector.models, None) == 1
    kept = [int.from_bytes(key) for key, _ in MODEL_FILES.scan(detector.models)]
    assert kept == [1, *range(3, published.MOST_KEPT + 2)]


def test_no_stream_can_have_the_name_of_the_one_for_models():
    with pytest.raises(ValidationError):
        Settings(streams=[MODELS_STREAM])


def test_all_workers_switch_under_posted_mail_and_lose_none(serve, store, open_detector, publish):
    service, detector = (
        serve("--workers", "2", store=store, store_timeout=20),
        open_detector(store_timeout=20),
    )
    answers, stop = [], Event()

    def post(numbers):
        while not stop.is_set():
            sent = service.post(
                "/v1/mails", content=copy("a", next(numbers)), headers={"Connection": "close"}
            )
            answers.append(sent.raise_for_status().json())

    def workers_on(name):
        return len(set(re.findall(rf"worker (\d+) uses the model: {name}", service.log)))

    wait_for(lambda: workers_on("default") == 2, 90)
    with ThreadPoolExecutor() as pool:
        posting = [pool.submit(post, itertools.count(start, 2)) for start in range(2)]
        try:
            wait_for(lambda: len(answers) > 5)
            publish(detector, JOINS_NOTHING)
            wait_for(lambda: workers_on("published 1") == 2)
            switched = len(answers) + len(posting)
            publish(detector, b"{")
            wait_for(lambda: service.log.count("model 2 is not usable") == 2 and len(answers) > switched + 5)
        finally:
            stop.set()
    assert [each.exception() for each in posting] == [None, None]
    assert not all(each["new_batch"] for each in answers[:5])
    assert all(each["new_batch"] for each in answers[switched:])
    assert detector.stream("default").window.counts().mails == len(answers)
    assert service.read(f"/v1/mails/{answers[0]['mail_id']}")["batch_id"] == answers[0]["batch_id"]

    listed = [(m["number"], m["in_use"], m["refused"]) for m in service.read("/v1/models")["items"]]
    assert listed == [(2, False, True), (1, True, False), (0, False, False)]
    assert "mailflock_model 1.0" in service.get("/metrics").text
    assert service.log.count("is not usable") == 2


def test_a_service_that_starts_later_loads_the_model_and_shows_it_to_admins(
    serve, store, open_detector, publish
):
    publish(open_detector(), JOINS_NOTHING)
    service = serve(store=store, submit_token="submitter")
    service.headers["Authorization"] = "Bearer submitter"
    assert all(service.submit(copy("a", number))["new_batch"] for number in range(2))
    assert service.get("/v1/models").status_code == 403
    wait_for(lambda: "uses the model: published 1" in service.log)
    configuration = CONFIGURATION.get(open_detector().models, ONLY)
    assert configuration == Configuration("default", "", 0)
