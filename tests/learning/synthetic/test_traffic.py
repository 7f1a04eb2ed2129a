from collections import Counter

from mailflock.learning.synthetic.traffic import traffic
from mailflock.reading.mime.parse import parse_mail


def test_made_up_traffic_is_repeatable_readable_and_has_batches_and_lone_mails():
    stream = traffic(200, seed=3)
    assert stream == traffic(200, seed=3)
    assert all(parse_mail(raw).sender.endswith(".example") for raw, _ in stream)
    assert {1, 2, 3} <= set(Counter(batch for _, batch in stream).values())
