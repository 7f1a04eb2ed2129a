"""Finds every host that a mail's reader could follow a link to, for search.

Unlike the fingerprint and the marks, this leaves nothing out: no quote, signature, common block or wrapper.
"""

import re
from collections.abc import Iterable
from itertools import islice

from turbohtml.clean import LinkDetector

from mailflock.reading.limits import MAX_DETECTED_NAMES, MAX_HOSTS, MAX_INTERNATIONAL_HOSTS
from mailflock.reading.links import MAX_WRAPPERS, WRAPPED, decoded_link

# Mail programs also make a link of a bare name, such as example.org/offer.
_DETECTOR = LinkDetector(tlds=["example"])
# Browsers take any slashes after the scheme. The regex engine finds a literal start much faster.
_AFTER_SCHEME = re.compile(r"""tps?:[/\\]++((?>[^\s/\\?#<>"h]++|h(?!ttps?:))++)""")
_WITH_WWW = re.compile(r"www\.(?<![\w./@=-]www\.)[\w-]++\.[\w.-]++")
_DOTTED_NAME = re.compile(r"\.\w[\w.-]*+")
_BEYOND_ASCII = re.compile(r"[^\0-$&-\x7f]")
_SIGNS_OF_WRAPPING = ("%3A", "%3a", "%253", "-3A__", "aHR0c")


def hosts_in(targets: Iterable[str], texts: Iterable[str]) -> list[str]:
    """Returns the hosts of the targets and of the links in the texts, as `link_domain` takes them."""
    # Browsers ignore tabs and line ends in a target.
    text = "\n".join(["\0".join(targets).replace("\n", "").replace("\t", "").replace("\0", "\n"), *texts])
    # The detector is slow on links, so after many it leaves the rest to the patterns, which miss bare names.
    names = _DOTTED_NAME.finditer(text if len(text) > 2 * MAX_DETECTED_NAMES else "")
    last = next(islice(names, MAX_DETECTED_NAMES, None), None)
    links = []
    for span in _DETECTOR.find(text[: last.end()] if last else text, unique=True):
        if not span.is_email and not text.startswith("@", span.end):
            links.append(span.url)
    layers = [text, "\n".join(links)]
    while len(layers) < MAX_WRAPPERS + 2 and any(map(layers[-1].__contains__, _SIGNS_OF_WRAPPING)):
        layers.append("\n".join(map(decoded_link, islice(WRAPPED.finditer(layers[-1]), MAX_DETECTED_NAMES))))
    text = "\n".join(layers).lower()
    hosts = dict.fromkeys(_AFTER_SCHEME.findall(text) + _WITH_WWW.findall(text))
    for each in list(filter(_BEYOND_ASCII.search, hosts))[MAX_INTERNATIONAL_HOSTS:]:
        del hosts[each]
    return list(hosts)[:MAX_HOSTS]
