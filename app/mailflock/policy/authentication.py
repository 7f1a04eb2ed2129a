"""Whether the operator's own servers say that a mail's From is genuine (RFC 8601). No I/O."""

from collections.abc import Collection
from email.parser import HeaderParser
from email.utils import getaddresses

import authres

from mailflock.mail.limits import MAX_HEAD_BYTES
from mailflock.similarity.shapes import registered_domain

# For each method, the property that names the domain which passed.
_DOMAIN_IN = {"dmarc": ("header", "from"), "dkim": ("header", "d"), "spf": ("smtp", "mailfrom")}
# Real ones have a few hundred characters, and the parser's time grows faster than that.
_MAX_RESULTS_CHARS = 4000
_MAX_RESULTS_HEADERS = 10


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
    passed = {each for header in headers for each in _passed(header, authserv_ids)}
    return registered_domain(domain) in map(registered_domain, passed)


def _passed(header: str, authserv_ids: Collection[str]) -> list[str]:
    if len(header) > _MAX_RESULTS_CHARS:
        return []
    try:
        parsed = authres.AuthenticationResultsHeader.parse_value(header)
    except (authres.AuthResError, RecursionError):
        return []
    return [
        each.value.lower().rpartition("@")[2]
        for result in parsed.results
        if parsed.authserv_id.lower() in authserv_ids and getattr(result, "result", None) == "pass"
        for each in result.properties
        if (each.type, each.name) == _DOMAIN_IN.get(result.method) and each.value
    ]
