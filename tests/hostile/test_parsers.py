import random

import pytest

from hostile.parsers import PARSERS


@pytest.mark.parametrize("name", PARSERS)
def test_spliced_and_damaged_input_is_read_or_refused(name):
    (check, seeds), chance = PARSERS[name], random.Random(0)
    for _ in range(150):
        data, other = bytearray(chance.choice(seeds)), chance.choice(seeds)
        for _ in range(chance.randint(0, 4)):
            at, start = chance.randint(0, len(data)), chance.randrange(len(other))
            data[at : at + chance.randint(0, 4)] = chance.choice(
                [other[start : start + 20], chance.randbytes(1)]
            )
        check(bytes(data))
