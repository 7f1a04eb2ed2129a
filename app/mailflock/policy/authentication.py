"""Whether the operator's own servers say that a mail's From is genuine (RFC 8601). No I/O."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from email.parser import HeaderParser
from email.utils import getaddresses

import authres

from mailflock.fingerprint.shapes import registered_domain
from mailflock.mail.limits import MAX_HEAD_BYTES

# For each method, the property that names the domain which passed.
_DOMAIN_IN = {"dmarc": ("header", "from"), "dkim": ("header", "d"), "spf": ("smtp", "mailfrom")}
# Real ones have a few hundred characters, and the parser's time grows faster than that.
_MAX_RESULTS_CHARS = 4000
_MAX_RESULTS_HEADERS = 10
# Up to the next semicolon that is in no quotes and no comment.
_PIECE = re.compile(r"""(?>"(?>[^"\\]|\\.)*+"|\((?>[^()\\]|\\.|\([^()\\]*+\))*+\)|[^;"()])++(?:;|\Z)""")


def is_within(domain: str, parent: str) -> bool:
    return domain == parent or domain.endswith("." + parent)


def is_vouched_for(raw: bytes, domain: str, authserv_ids: Collection[str]) -> bool:
    """As DMARC has it: what passed must be of the same registered domain as From."""
    # Not from `Mail`, whose headers are decoded: an encoded word in an address could spell a result.
    head = HeaderParser().parsestr(raw[:MAX_HEAD_BYTES].decode("ascii", "replace"))
    authors = getaddresses([value[:_MAX_RESULTS_CHARS] for value in head.get_all("from", [])[:2]])
    if [address.lower().rpartition("@")[2] for _, address in authors] != [domain]:
        return False
    headers = head.get_all("authentication-results", [])[:_MAX_RESULTS_HEADERS]
    found = {each for header in headers for each in _results(header, authserv_ids)}
    own = {(method, result) for method, result, named in found if named == registered_domain(domain)}
    return ("dmarc", "fail") not in own and any(result == "pass" for _, result in own)


def _results(header: str, authserv_ids: Collection[str]) -> Iterator[tuple[str, str, str]]:
    """Each method, its result and the registered domain. One that cannot be read hides no other."""
    pieces, at = [], 0
    while len(header) <= _MAX_RESULTS_CHARS and (found := _PIECE.match(header, at)):
        pieces.append(found[0].removesuffix(";"))
        at = found.end()
    for piece in pieces[1:]:
        with suppress(authres.AuthResError):
            parsed = authres.AuthenticationResultsHeader.parse_value(f"{pieces[0]};{piece}")
            for result in parsed.results if parsed.authserv_id.lower() in authserv_ids else ():
                for each in getattr(result, "properties", ()):
                    if (each.type, each.name) == _DOMAIN_IN.get(result.method) and each.value:
                        yield (
                            result.method,
                            result.result,
                            registered_domain(each.value.lower().rpartition("@")[2]),
                        )
