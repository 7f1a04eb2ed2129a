"""Finds links in text, takes off the wrappers of gateways and click counters, and splits links up."""

import binascii
import re
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import NamedTuple
from urllib.parse import unquote

from publicsuffixlist import PublicSuffixList

URL = re.compile(r"""((?:https?://|www\.)[^\s<>"'()\[\]]+)""")
_LINK = re.compile(r"(?:https?://)?(?:[^/?#@]*@)?([^/?#:]*)[^/?#]*(.*)", re.DOTALL)
_MAX_LINK_CHARS = 200

# Two gateways in a row are common, and the sender's click counter may be inside both.
_MAX_WRAPPERS = 4
_MAX_WRAPPED_CHARS = 4000
# Wrappers are known by their shape, which is a whole link inside another, and never by their host.
WRAPPED = re.compile(
    r"(?<=[=/_?])(?:(?P<escaped>https?%(?:25)?3[Aa][^&/]*+)"
    r"|(?P<plain>https?://?[^/].*+)"
    r"|(?P<dashed>https?-3A__[^&]*+)"  # URL Defense, version 2
    r"|(?P<base64>aHR0c[\w+-]*+))"
)
_DASHED = str.maketrans("-_", "%/")
_URL_SAFE = str.maketrans("-_", "+/")


class SplitLinks(NamedTuple):
    """Holds the hosts, paths and registered domains of some links, in lower case and in their order."""

    hosts: list[str]
    paths: list[str]
    domains: list[str]


def split_links(links: Iterable[str]) -> SplitLinks:
    hosts, paths = [], []
    for link in links:
        if parts := _LINK.match(link[:_MAX_LINK_CHARS].lower()):
            hosts.append(parts[1])
            paths.append(parts[2])
    return SplitLinks(hosts, paths, list(map(registered_domain, hosts)))


def domain_of(link: str) -> str:
    """Returns the registered domain of a link's host, which is empty if it has none."""
    return "".join(split_links([link]).domains)


@lru_cache(maxsize=4096)
def registered_domain(host: str) -> str:
    """Returns the part of a host's name that its owner has registered, or the whole of an IP address."""
    if host.rpartition(".")[2].isdigit():
        return host
    return _suffixes().privatesuffix(host) or host


@cache
def _suffixes() -> PublicSuffixList:
    return PublicSuffixList()


def unwrapped(link: str) -> str:
    """Returns a link as its author wrote it."""
    for _ in range(_MAX_WRAPPERS):
        if not (inner := WRAPPED.search(link, len("http://"), _MAX_WRAPPED_CHARS)):
            break
        link = _decoded(inner)
    return link


def _decoded(inner: re.Match[str]) -> str:
    text = inner[0]
    if inner["escaped"]:
        return unquote(unquote(text) if "%25" in text[:8] else text)
    if inner["dashed"]:
        return unquote(text.translate(_DASHED))
    if inner["base64"]:
        digits = text.translate(_URL_SAFE).encode("ascii", "ignore")
        whole = digits[: len(digits) - (len(digits) % 4 == 1)]
        return binascii.a2b_base64(whole + b"==").decode(errors="ignore")
    # The wrapper's own parameters follow; in URL Defense, version 3, they come after "__;".
    text = text.partition("&" if inner.string[inner.start() - 1] == "=" else "__;")[0]
    return text if "://" in text[:8] else text.replace(":/", "://", 1)
