"""A wrong clock on one host. The services run under libfaketime, so their clocks really are wrong."""

from pathlib import Path

import pytest

from made_up import copy, note
from mailflock import Envelope
from mailflock.store import clock
from servers import wait_for
from windows import give

BURST = {"name": "burst", "action": "defer", "min_mails": 3, "within": "10m"}
YEAR = 365 * 86400

pytestmark = pytest.mark.parametrize("store", ["sqlite", "redis"], indirect=True)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """All tests name the same file, so that their services can be forks of one process."""
    return tmp_path_factory.mktemp("clock")


@pytest.fixture
def host_clock(folder):
    """Gives the variables for a process, and a function that sets its clock ahead by some seconds."""
    if not (library := next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)):
        pytest.skip("needs libfaketime")

    def set_ahead(seconds):
        (folder / "next").write_text(f"{seconds:+d}")
        (folder / "next").replace(folder / "offset")

    set_ahead(0)
    variables = {"LD_PRELOAD": library, "FAKETIME_TIMESTAMP_FILE": folder / "offset"}
    # With that fix, a timed wait returns at once, and threads spin while they wait for the interpreter.
    variables["FAKETIME_FORCE_MONOTONIC_FIX"] = 0
    return variables | {"FAKETIME_NO_CACHE": 1, "FAKETIME_DONT_FAKE_MONOTONIC": 1}, set_ahead


def stock(detector):
    """Stores one of each thing that ages, and returns a function that lists what is left."""
    give(detector, detector.submit(copy(1, 0)).batch_id, "hold", lasts=3600)
    window = detector.stream("default").window
    detector.submit(copy(1, 1), Envelope(queue_id="Q1"))
    return lambda: [each for each in window.page(b"", b"\xff", 1000) if each[:1] in b"avey"]


@pytest.mark.parametrize("ahead", [7200, -7200])
def test_rate_rules_go_on_after_a_mail_from_a_host_whose_clock_is_wrong(
    open_detector, serve, store, host_clock, ahead
):
    (variables, set_ahead), right = host_clock, open_detector(rules=[BURST])
    right.submit(copy(1, 0))
    set_ahead(ahead)
    assert serve("--store", store, **variables).submit(copy(1, 1))["batch_size"] == 2
    assert [right.submit(copy(1, number)).action for number in (2, 3)] == ["defer"] * 2


def test_a_year_ahead_for_a_moment_erases_nothing(open_detector, serve, store, host_clock):
    (variables, set_ahead), right = host_clock, open_detector()
    left = stock(right)
    service = serve("--store", store, window_age="1d", **variables)
    service.read("/readyz")  # Only now has its worker read the clock.
    before = left()
    set_ahead(YEAR)
    # One host sees the jump, and the other starts in the middle of it and sweeps at once.
    late = serve("--store", store, window_age="1d", **variables)
    assert service.submit(copy(1, 2))["action"] == "hold"
    if store.startswith("sqlite"):  # Here the host's clock is the store's.
        wait_for(lambda: all("nothing expires by the new time" in each.log for each in (service, late)))
    else:
        assert late.submit(copy(1, 3))["action"] == "hold"
    set_ahead(0)
    assert set(before) <= set(left())
    assert len(service.read("/v1/held/mails")["items"]) == 1
    assert right.submit(copy(1, 4)).action == "hold"


def test_a_jump_is_believed_once_it_has_lasted(open_detector, monkeypatch):
    detector = open_detector(window_age="1d")
    detector.submit(note(1))
    detector.sweep()
    window = detector.stream("default").window
    start, found = window.time(), []
    for seconds in (YEAR, YEAR + clock.JUMP_SECONDS - 1, YEAR + clock.JUMP_SECONDS):
        monkeypatch.setattr(window, "time", lambda seconds=seconds: start + seconds)
        detector.sweep()
        found.append(window.counts().mails)
    assert found == [1, 1, 0]
