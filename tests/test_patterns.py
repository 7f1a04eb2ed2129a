"""Before 3.11.5, Python loses its place when a round of `(?:...)*+` fails halfway, and may never return.

Debian 12 has 3.11.2. `(?>...)*+` means the same, and works in all.
"""

import importlib
import pkgutil
import re
from re import _constants, _parser

import mailflock

_SAFE_TO_REPEAT = {
    getattr(_constants, name) for name in ["ATOMIC_GROUP", "ANY", "IN", "LITERAL", "NOT_LITERAL"]
}


def is_safe(parsed):
    if not isinstance(parsed, tuple | list | _parser.SubPattern) or not parsed:
        return True
    if parsed[0] is _constants.POSSESSIVE_REPEAT:
        _, (_, _, body) = parsed
        if len(body) > 1 or body[0][0] not in _SAFE_TO_REPEAT:
            return False
    return all(map(is_safe, parsed))


def test_a_group_that_repeats_possessively_is_atomic():
    assert not is_safe(_parser.parse("x(y(?:a|bc)*+)"))
    names = [each.name for each in pkgutil.walk_packages(mailflock.__path__, "mailflock.")]
    modules = [importlib.import_module(name) for name in names if not name.endswith("__main__")]
    patterns = [each for module in modules for each in vars(module).values() if isinstance(each, re.Pattern)]
    assert len(patterns) > 20
    assert [each for each in patterns if not is_safe(_parser.parse(each.pattern, each.flags))] == []
