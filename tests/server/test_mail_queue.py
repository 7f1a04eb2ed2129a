import asyncio

from mailflock.server.mail_queue import MailQueue


def groups_and_results(submit, most=32):
    groups = []

    def take(items):
        groups.append(items)
        for item in items:
            yield 12 // item

    async def run():
        queue = MailQueue(take, most)
        results = await asyncio.gather(*submit(queue), return_exceptions=True)
        queue.close()
        return results

    return groups, asyncio.run(run())


def test_waiting_items_go_together_in_order_and_a_fault_costs_only_its_own():
    groups, results = groups_and_results(lambda queue: map(queue.submit, [1, 2, 0, 3, 4]))
    assert isinstance(results.pop(2), ZeroDivisionError)
    assert results == [12, 6, 4, 3]
    assert groups == [[1, 2, 0, 3, 4], [0], [3], [4]]


def test_urgent_items_go_first_and_a_withdrawn_one_never():
    def submit(queue):
        futures = [queue.submit(each, is_urgent=each > 3) for each in range(1, 7)]
        assert queue.withdraw(futures.pop())
        return futures

    assert groups_and_results(submit, most=3)[0] == [[4, 5, 1], [2, 3]]
