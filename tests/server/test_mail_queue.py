import threading
from contextlib import closing, contextmanager

from mailflock.server.mail_queue import MailQueue
from mailflock.server.readers import ASKING_THE_STORE, OPENING_FILES, Readers
from servers import wait_for


@contextmanager
def busy_queue(most):
    """Yields a queue whose thread is busy until the block ends, and the groups that it takes after that."""
    groups, may_go_on = [], threading.Event()

    def take(items):
        groups.extend([] if items == ["first"] else [list(items)])
        return may_go_on.wait()

    with closing(MailQueue(take, most)) as queue:
        queue.put("first", is_urgent=True)
        wait_for(lambda: queue.busy_since)
        yield queue, groups
        queue.put("last", is_urgent=False)
        may_go_on.set()
        wait_for(lambda: groups and "last" in groups[-1])


def test_mails_that_wait_go_together_in_order():
    with busy_queue(most=32) as (queue, groups):
        for each in range(4):
            queue.put(each, is_urgent=True)
    assert groups == [[0, 1, 2, 3, "last"]]


def test_urgent_mails_go_first_unless_they_have_made_way():
    with busy_queue(most=3) as (queue, groups):
        for each in range(1, 7):
            queue.put(each, is_urgent=each > 3)
        queue.make_way(4)
    assert groups == [[5, 6, 1], [2, 3, 4], ["last"]]


def test_slow_files_and_a_store_that_hangs_leave_a_reader_which_takes_the_smallest_mail_first():
    done, started, others, mail = [], [], threading.Event(), threading.Event()
    with closing(Readers()) as readers:
        for cost in [OPENING_FILES, ASKING_THE_STORE] * 5 + [1]:
            event = mail if cost == 1 else others
            readers.submit(cost, lambda cost=cost, event=event: (started.append(cost), event.wait(30)))
        wait_for(lambda: len(started) == 5)
        for size in (30, 10, 20):
            readers.submit(size, lambda size=size: done.append(size))
        mail.set()
        wait_for(lambda: len(done) == 3)
        assert (done, len(started)) == ([10, 20, 30], 5)
        others.set()
        wait_for(lambda: len(started) == 11)
