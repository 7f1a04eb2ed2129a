"""A large merge takes many commits. Whatever is done between two of them is done to the merged batch."""

import signal
import subprocess
import sys

import pytest

from made_up import copy, fingerprint
from mailflock.engine.ids import stored_id
from mailflock.errors import InputError
from mailflock.features.audit.trail import Author, trail
from mailflock.features.corrections import merging
from mailflock.features.corrections.corrections import CORRECTIONS, withdraw
from mailflock.features.corrections.splitting import Wanted, split
from mailflock.features.evidence.finding import by_id
from mailflock.features.evidence.reports import REPORTS, file_report
from mailflock.features.incidents.incident import incident_of
from mailflock.features.incidents.queue_ids import queue_ids
from mailflock.features.privacy.erasure import erase_address, erase_mail
from mailflock.features.verdicts import verdicts
from mailflock.features.verdicts.across_streams import Campaign
from mailflock.features.verdicts.preview import reach_of
from mailflock.reading.envelope import Envelope
from mailflock.store.queries import all_members, batch_named
from mailflock.store.submission import Submission
from mailflock.store.sweeping import remove_mails
from windows import OPERATOR, check_invariants

LARGE, SMALL = 130, 3
BOTH = LARGE + SMALL
COLLEAGUE = Author("colleague")
KEYS = [key for template in (1, 2) for key in fingerprint(copy(template, 0)).keys]
DIES_AFTER_ONE_STEP = """
import os, signal, sys
from mailflock.detector import Detector
from mailflock.features.audit.trail import Author
from mailflock.features.corrections import merging
from mailflock.settings import Settings

step = merging.continue_merges
merging.continue_merges = lambda stream: step(stream) and os.kill(os.getpid(), signal.SIGKILL)
stream = Detector(Settings(store=sys.argv[1])).stream("default")
merging.merge(stream, *map(bytes.fromhex, sys.argv[2:]), Author("operator"))
"""


class Merge:
    """A large batch, the small one that it is to be merged into, and a worker other than the merging one."""

    def __init__(self, open_detector):
        self._merging_stream = open_detector().stream("default")
        self.detector = open_detector()
        self.stream = self.detector.stream("default")
        self.large, self.small = self.post(1, range(LARGE)), self.post(2, range(SMALL))
        self.source, self.target = (stored_id(each[0].batch_id) for each in (self.large, self.small))

    def post(self, template, numbers):
        mails = (Submission(copy(template, n), Envelope(queue_id=f"Q{template}x{n}")) for n in numbers)
        return [outcome for _, outcome in self.detector.submit_all(mails)]

    def meanwhile(self, act):
        """Merges, and calls `act` after the first step of moving mail."""
        step, acts = merging.continue_merges, [act]

        def step_and_act(stream):
            has_moved = step(stream)
            if acts:
                assert self.left_behind()
                acts.pop()()
            return has_moved

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(merging, "continue_merges", step_and_act)
            merging.merge(self._merging_stream, self.source, self.target, OPERATOR)

    def after_a_kill(self, act):
        """Merges in a process that is killed on the way, calls `act`, and leaves the rest to the sweep."""
        arguments = [self.detector.settings.store, self.source.hex(), self.target.hex()]
        done = subprocess.run([sys.executable, "-c", DIES_AFTER_ONE_STEP, *arguments], timeout=120)
        assert (done.returncode, bool(self.left_behind())) == (-signal.SIGKILL, True)
        check_invariants(self.stream, KEYS)
        act()
        self.detector.sweep()

    def left_behind(self):
        """Returns the ids of the mails that have yet to be moved."""
        members = self.stream.mails([stored_id(each.mail_id) for each in self.large])
        return [each.id for each in members if each.batch_id == self.source]

    def moved(self):
        """Returns the ids of the mails that the target has so far."""
        return [each.id for each in all_members(self.stream, batch_named(self.stream, self.target))]

    def hold(self, batch_id, author=COLLEAGUE):
        verdicts.give(
            self.stream, batch_id, verdicts.new_verdict("hold", author, None, self.stream.now), author
        )

    def report(self, mail_id, reporter, kind="spam"):
        about = by_id(self.stream, mail_id)
        return file_report(self.stream, about, kind, reporter, self.detector.settings).outcome

    def next_actions(self, number):
        return [self.post(template, [number])[0].action for template in (1, 2)]

    def events_by(self, author):
        entries = trail(self.stream, batch_named(self.stream, self.target).ids, 50).items
        return [(each.event, each.batch_id) for each in entries if each.by == author.name]

    def finished(self):
        """Checks that the merge is over and the store is sound, and returns the merged batch."""
        loaded = batch_named(self.stream, self.source)
        assert (loaded.batch.id, self.stream.batches([self.source])) == (self.target, [])
        assert len(list(all_members(self.stream, loaded))) == loaded.batch.in_window
        check_invariants(self.stream, KEYS)
        return loaded


@pytest.fixture
def merge(open_detector):
    return Merge(open_detector)


@pytest.mark.parametrize("moment", [Merge.meanwhile, Merge.after_a_kill])
@pytest.mark.parametrize("named", ["source", "target"])
def test_a_hold_stands_on_the_merged_batch(merge, moment, named):
    def hold():
        merge.hold(getattr(merge, named))
        assert merge.next_actions(500) == ["hold", "hold"]

    moment(merge, hold)
    assert (merge.finished().batch.size, merge.next_actions(501)) == (BOTH + 2, ["hold", "hold"])
    assert merge.events_by(COLLEAGUE) == [("set", merge.target)]


@pytest.mark.parametrize(
    ("moment", "held", "named"),
    [
        (Merge.meanwhile, "source", "source"),
        (Merge.meanwhile, "source", "target"),
        (Merge.meanwhile, "target", "source"),
        (Merge.meanwhile, "target", "target"),
        (Merge.after_a_kill, "source", "source"),
        (Merge.after_a_kill, "source", "target"),
    ],
)
def test_a_lift_stands_on_the_merged_batch_and_can_be_undone(merge, moment, held, named):
    merge.hold(getattr(merge, held), OPERATOR)
    moment(merge, lambda: verdicts.lift(merge.stream, getattr(merge, named), COLLEAGUE))
    assert (merge.finished().verdict, merge.next_actions(500)) == (None, ["tag", "tag"])
    assert merge.events_by(COLLEAGUE) == [("lifted", merge.target)]
    verdicts.undo(merge.stream, merge.source, OPERATOR)
    assert merge.next_actions(501) == ["hold", "hold"]


@pytest.mark.parametrize(
    ("moment", "named"),
    [(Merge.meanwhile, "source"), (Merge.meanwhile, "target"), (Merge.after_a_kill, "source")],
)
def test_a_split_takes_mail_that_has_been_moved_and_mail_that_has_not(merge, moment, named):
    entries, leaving = [], [stored_id(merge.large[0].mail_id)]

    def split_out():
        leaving.append(merge.left_behind()[0])
        entries.append(split(merge.stream, Wanted(getattr(merge, named), leaving), COLLEAGUE))

    merge.hold(merge.source, OPERATOR)
    moment(merge, split_out)
    left, made = merge.finished(), batch_named(merge.stream, entries[0].other_batch_id)
    assert [each.id for each in all_members(merge.stream, made)] == leaving
    assert (left.batch.size, left.holds_back, made.batch.size, made.verdict) == (BOTH - 2, "hold", 2, None)
    assert merge.events_by(COLLEAGUE) == [("split", merge.target)]


@pytest.mark.parametrize("moment", [Merge.meanwhile, Merge.after_a_kill])
def test_an_erased_mail_and_its_report_do_not_come_back(merge, moment):
    erased = [stored_id(merge.large[0].mail_id)]
    for number, each in enumerate(merge.large):
        merge.report(stored_id(each.mail_id), f"user{number}")

    def erase():
        erased.append(merge.left_behind()[0])
        assert [erase_mail(merge.stream, each, COLLEAGUE) for each in erased] == [True, True]

    moment(merge, erase)
    loaded, ((_, correction),) = merge.finished(), CORRECTIONS.scan(merge.stream)
    kept = [*all_members(merge.stream, loaded), *loaded.pinned, *correction.mails]
    reported = [each.mail_id for _, each in REPORTS.scan(merge.stream)]
    assert {*(each.id for each in kept), *reported}.isdisjoint(erased)
    assert (loaded.batch.in_window, loaded.batch.evidence.spam_reports) == (BOTH - 2, LARGE - 2)
    assert [each.event for each in trail(merge.stream, None, 50).items].count("erased") == 2


def test_a_verdict_outlasts_the_erasure_of_all_the_mail_that_has_been_moved(merge):
    def erase_what_was_moved():
        for each in merge.moved():
            erase_mail(merge.stream, each, COLLEAGUE)

    merge.hold(merge.source)
    merge.meanwhile(erase_what_was_moved)
    assert (merge.finished().holds_back, merge.next_actions(500)[0]) == ("hold", "hold")


def test_a_merge_ends_although_it_was_withdrawn_and_the_targets_mail_has_left_the_window(merge):
    waiting = []

    def let_the_target_go():
        withdraw(merge.stream, *dict(CORRECTIONS.scan(merge.stream)), COLLEAGUE)
        remove_mails(merge.stream, merge.moved())
        assert merge.stream.batches([merge.target]) == []
        waiting.extend(merge.left_behind())

    merge.meanwhile(let_the_target_go)
    assert merge.finished().batch.in_window == len(waiting)
    assert stored_id(merge.post(1, [500])[0].batch_id) == merge.target


def test_an_address_is_erased_from_reports_that_are_moved_while_it_looks_for_them(merge, monkeypatch):
    scan, merges = REPORTS.scan, [lambda: merging.merge(merge.stream, merge.source, merge.target, OPERATOR)]

    def scan_and_merge(source):
        found = list(scan(source))
        if merges:
            merges.pop()()
        return found

    merge.report(stored_id(merge.large[0].mail_id), "user@example.org")
    with monkeypatch.context() as patch:
        patch.setitem(vars(REPORTS), "scan", scan_and_merge)
        erase_address(merge.stream, "user@example.org", COLLEAGUE)
    assert (merge.finished().batch.evidence.spam_reports, REPORTS.count(merge.stream)) == (0, 0)


@pytest.mark.parametrize("moment", [Merge.meanwhile, Merge.after_a_kill])
def test_a_reporter_counts_once_whether_or_not_the_earlier_report_has_been_moved(merge, moment):
    reporters = [f"user{number}" for number in range(LARGE)]
    for reporter, each in zip(reporters, merge.large, strict=True):
        merge.report(stored_id(each.mail_id), reporter)

    def report_again():
        mail_id = merge.left_behind()[0]
        assert {merge.report(mail_id, each) for each in reporters} == {"repeated"}
        assert {merge.report(mail_id, each, "ham") for each in reporters[:30]} == {"counted"}
        assert merge.report(mail_id, "newcomer") == "counted"
        assert batch_named(merge.stream, merge.source).batch.evidence[:4] == (0, 0, LARGE - 29, 30)

    moment(merge, report_again)
    assert (merge.finished().batch.evidence[:4], REPORTS.count(merge.stream)) == (
        (0, 0, LARGE - 29, 30),
        LARGE + 1,
    )


@pytest.mark.parametrize("asked", ["queue ids", "incident", "preview"])
def test_lists_and_previews_have_the_mail_that_has_yet_to_be_moved(merge, asked):
    stream, model, margin = merge.stream, merge.detector.model, merge.detector.settings.margin
    hold, counts = verdicts.new_verdict("hold", COLLEAGUE, None, stream.now), []
    count_mails = {
        "queue ids": lambda: len(queue_ids(stream, merge.source, None, model, margin)),
        "incident": lambda: incident_of(Campaign(stream, merge.source, [], model)).fates["delivered"],
        "preview": lambda: reach_of(hold, batch_named(stream, merge.source), stream, model, margin).reached,
    }[asked]
    merge.meanwhile(lambda: counts.append(count_mails()))
    assert counts == [BOTH]


def test_the_target_can_itself_be_merged_on(merge):
    third = stored_id(merge.post(3, range(2))[0].batch_id)
    merge.hold(merge.source)
    merge.meanwhile(lambda: merging.merge(merge.stream, merge.target, third, COLLEAGUE))
    merge.target = third
    assert (merge.finished().batch.in_window, merge.next_actions(500)) == (BOTH + 2, ["hold", "hold"])


def test_asking_again_finishes_a_merge_and_makes_no_second_one(merge):
    def ask_again():
        key = merging.merge(merge.stream, merge.source, merge.target, OPERATOR)
        assert (merge.finished().batch.size, list(dict(CORRECTIONS.scan(merge.stream)))) == (BOTH, [key])
        with pytest.raises(InputError, match="same batch"):
            merging.merge(merge.stream, merge.source, merge.target, OPERATOR)

    merge.after_a_kill(ask_again)
    assert merge.events_by(OPERATOR) == [("merged", merge.source)]
