import asyncio
from concurrent.futures import ThreadPoolExecutor

from mailflock.service.mail_queue import MailQueue


def test_waiting_items_go_together_in_order_and_a_fault_costs_only_its_own():
    groups = []

    def take(items):
        groups.append(items)
        for item in items:
            yield 12 // item

    async def submit_all():
        with ThreadPoolExecutor(2) as executor:
            queue = MailQueue(executor, take)
            return await asyncio.gather(*map(queue.submit, [1, 2, 0, 3, 4]), return_exceptions=True)

    outcomes = asyncio.run(submit_all())
    assert isinstance(outcomes.pop(2), ZeroDivisionError)
    assert outcomes == [12, 6, 4, 3]
    assert groups == [[1, 2, 0, 3, 4], [3, 4]]
