"""Finds links in text, takes off the wrappers of gateways and click counters, and names their domains."""

import binascii
import re
from contextlib import suppress
from functools import cache, lru_cache
from urllib.parse import unquote

import idna
from publicsuffixlist import PublicSuffixList

from mailflock.reading.limits import MAX_LINKS

URL = re.compile(r"""((?:https?://|www\.)[^\s<>"'()\[\]]+)""")
# What follows a host in a sentence, such as a comma or a bracket, is no part of it.
_hosts_in = re.compile(r"\A\[?+((?<=\[)[\da-f:.]++|[^\0-,/:-@\[-^`{-\x7f]*+)").findall
_ASCII_START = re.compile(r"[\0-\x7f]*+")
_MAX_HOST_CHARS, _MAX_LABEL_CHARS = 253, 59

# Two gateways in a row are common, and the sender's click counter may be inside both.
MAX_WRAPPERS = 4
MAX_WRAPPED_CHARS = 4000
# Wrappers are known by their shape, which is a whole link inside another, and never by their host.
WRAPPED = re.compile(
    r"(?<=[=/_?])(?:(?P<escaped>https?%(?:25)?3[Aa][^&/]*+)"
    r"|(?P<plain>https?://?[^/].*+)"
    r"|(?P<dashed>https?-3A__[^&]*+)"  # URL Defense, version 2
    r"|(?P<base64>aHR0c[\w+-]*+))"
)
_DASHED = str.maketrans("-_", "%/")
_URL_SAFE = str.maketrans("-_", "+/")


@lru_cache(maxsize=4096)
def registered_domain(host: str) -> str:
    """Returns the part of a host's name that its owner has registered, or the whole of an IP address."""
    if host.rpartition(".")[2].isdigit():
        return host
    return _suffixes().privatesuffix(host) or host


@lru_cache(maxsize=4096)
def link_domain(authority: str) -> str:
    """Returns the registered domain that a browser would go to, in its ASCII form.

    It takes what stands between a link's slashes, so a user's name and a port may come with the host.
    """
    host = _hosts_in(unquote(authority.rpartition("@")[2]).lower())[0][-_MAX_HOST_CHARS:]
    if host.isascii():
        return registered_domain(host.strip(".-_"))
    with suppress(idna.IDNAError):
        host = _hosts_in(idna.uts46_remap(host, std3_rules=False))[0]
    # Chinese and Japanese put no space after a link.
    ending = host.rstrip(".").rpartition(".")[2]
    if not ending.isascii() and not _suffixes().publicsuffix(ending, accept_unknown=False):
        host = _ASCII_START.findall(host)[0] or host
    return in_ascii(registered_domain(host.strip(".-_")))


def in_ascii(host: str) -> str:
    """Returns a host as the DNS has it. A label that is too long for that stays, as it is slow to encode."""
    return ".".join(
        each if each.isascii() or len(each) > _MAX_LABEL_CHARS else "xn--" + each.encode("punycode").decode()
        for each in host.split(".")
    )


@cache
def _suffixes() -> PublicSuffixList:
    return PublicSuffixList()


def unwrapped(link: str) -> str:
    """Returns a link as its author wrote it."""
    for _ in range(MAX_WRAPPERS):
        if not (inner := WRAPPED.search(link, len("http://"), MAX_WRAPPED_CHARS)):
            break
        link = decoded_link(inner)
    return link


def with_all_unwrapped(text: str) -> str:
    return URL.sub(lambda link: unwrapped(link[0]), text, 2 * MAX_LINKS)


def decoded_link(inner: re.Match[str]) -> str:
    """Returns the link that `WRAPPED` has found inside another."""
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
