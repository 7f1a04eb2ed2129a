"""Says whether the operator's own servers found a mail's From to be genuine (RFC 8601). It does no I/O."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from email.utils import getaddresses

import authres

from mailflock.reading.identity import raw_headers
from mailflock.reading.limits import MAX_HEAD_BYTES
from mailflock.reading.links import registered_domain
from mailflock.reading.mail import without_comments

# For each method, the properties that name the domain which passed. The first that is there counts.
_DOMAIN_IN = {"dmarc": ["header.from"], "dkim": ["header.d", "header.i"], "spf": ["smtp.mailfrom"]}
# Real ones have a few hundred characters, and the parser's time grows faster than that.
_MAX_RESULTS_CHARS = 4000
_MAX_RESULTS_HEADERS = 10
_AS_ASCII = bytes(range(128)) + b"?" * 128
_LINE_END = re.compile(rb"\r\n|\r(?![ \t])")
# A head ends at the first line that is no header, does not continue one, and is no mbox separator.
_HEAD = re.compile(rb"(?>(?:From |[!-9;-~]*+:|[ \t])[^\n]*+\n?)*+")
# Up to the next semicolon that is in no quotes and no comment.
_PIECE = re.compile(r"""(?>"(?>[^"\\]|\\.)*+"|\((?>[^()\\]|\\.|\([^()\\]*+\))*+\)|[^;"()])++(?:;|\Z)""")


def is_within(domain: str, parent: str) -> bool:
    return domain == parent or domain.endswith("." + parent)


def is_vouched_for(
    raw_head: bytes, domain: str, authserv_ids: Collection[str], passed: str | None = None
) -> bool:
    """Says whether a check passed for the registered domain of From, which is what DMARC asks.

    `passed` is the domain that the filter itself names, or empty for none. Headers then count for nothing, as
    such a filter hands the mail over before it has removed the forged ones.
    """
    # These are not taken from `Mail`, whose headers are decoded: an encoded word could spell a result.
    head = _HEAD.match(_LINE_END.sub(b"\n", raw_head[:MAX_HEAD_BYTES].translate(_AS_ASCII)))
    values: dict[bytes, list[str]] = {b"from": [], b"authentication-results": []}
    for name, value in raw_headers(head[0] if head else b""):
        values.get(name.lower(), []).append(value.lstrip(b" \t").decode())
    authors = getaddresses([value[:_MAX_RESULTS_CHARS] for value in values[b"from"][:2]])
    if [address.lower().rpartition("@")[2] for _, address in authors] != [domain]:
        return False
    if passed is not None:
        return bool(passed) and registered_domain(passed.lower()) == registered_domain(domain)
    headers = values[b"authentication-results"][:_MAX_RESULTS_HEADERS]
    found = {each for header in headers for each in _results(header, authserv_ids)}
    own = {(method, result) for method, result, named in found if named == registered_domain(domain)}
    return ("dmarc", "fail") not in own and any(result == "pass" for _, result in own)


def _results(header: str, authserv_ids: Collection[str]) -> Iterator[tuple[str, str, str]]:
    """Yields each method, result and registered domain. One that cannot be read hides no other."""
    pieces, at = [], 0
    while len(header) <= _MAX_RESULTS_CHARS and (found := _PIECE.match(header, at)):
        pieces.append(found[0].removesuffix(";"))
        at = found.end()
    # A version may follow the name, and OpenDKIM can put a slash and the queue id after it.
    name = next(iter(without_comments(pieces[0]).split()), "").strip('"').lower() if pieces else ""
    for piece in pieces[1:] if name in authserv_ids or name.partition("/")[0] in authserv_ids else ():
        with suppress(authres.AuthResError):
            for result in authres.AuthenticationResultsHeader.parse_value(f"trusted;{piece}").results:
                properties = {f"{each.type}.{each.name}": each for each in getattr(result, "properties", ())}
                wanted = filter(None, map(properties.get, _DOMAIN_IN.get(getattr(result, "method", ""), ())))
                if named := next((each.value for each in wanted if each.value), None):
                    yield result.method, result.result, registered_domain(named.lower().rpartition("@")[2])
