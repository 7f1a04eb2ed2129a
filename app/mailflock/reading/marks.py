"""Finds a mail's marks: what its sender needs in order to profit, and what says who sent it.

Marks come from all that a reader sees. No block is left out, so nothing that a stream learns changes them.
"""

import re
import unicodedata
from itertools import filterfalse
from operator import attrgetter, methodcaller
from typing import Literal

import numpy as np
from xxhash import xxh3_64_hexdigest, xxh3_64_intdigest

from mailflock.reading.attachments.files import Files
from mailflock.reading.bounces import Returned
from mailflock.reading.digests import concealed
from mailflock.reading.fingerprint import Marks
from mailflock.reading.limits import MAX_LINKS
from mailflock.reading.links import URL, WRAPPED, link_domain, registered_domain, split_links, unwrapped
from mailflock.reading.mail import ADDRESS, Mail, address_in
from mailflock.reading.masking import masked
from mailflock.reading.text.body import Body
from mailflock.reading.text.words import words_of

Kind = Literal["link", "page", "phone", "address", "reply", "account", "file", "picture", "returned"]

_MOST_OF_A_KIND, _MOST_PAGES = 8, 3
_MOST_CHARS, _MOST_VALUE_CHARS = 32 * 1024, 80
# The table of words has four places or more for each, within these bounds. It always has a power of two.
_LEAST_PLACES, _MOST_PLACES = 512, 4096
# Until files this small are opened, their words read as missing. Larger ones are not worth the wait.
_ALWAYS_OPENED_BYTES = 1024 * 1024

# Anyone can have a page at these hosts, so the page and not the domain says whose it is.
_SHARED_HOST = re.compile(
    r"(?:docs|drive|forms?|sites|storage|script|s3)\.|.*\.(?:sharepoint|typeform|myshopify|weebly)\.com$"
    r"|(?:bit\.ly|cutt\.ly|ow\.ly|is\.gd|goo\.gl|t\.co|t\.me|wa\.me|tinyurl\.com|telegra\.ph|1drv\.ms)$"
)
_ONLY_LETTERS = bytes(code if chr(code).isalpha() else 32 for code in range(256))
_INVISIBLE = re.compile("[\xad\u200b-\u200f\u2060-\u2064\ufeff]")
# Digits and their look-alikes, with anything short between them that does not set numbers apart.
_NUMBER = re.compile(
    r"[+(\dO](?<![\w-].)(?>[^\w\n,;:@=#$%€£]{0,3}+(?:\d|[OolI](?![a-km-np-zA-HJ-NP-Z]))){8,20}+"
)
_NO_PHONE = re.compile(
    r"\d++$|\D*+(?>\d\D*+){0,2}+$|(?:\d{1,3}\.){3}"
    r"|.*?(?:\d{4}[-/.]\d\d?[-/.]\d\d?\b|\b\d\d?[-/.]\d\d?[-/.]\d{4})"
)
_AS_DIGITS, _NO_DIGIT = str.maketrans("OolI", "0011"), re.compile(r"\D")
# An IBAN, or the address of a Bitcoin, Ethereum or Tron wallet.
_ACCOUNT = re.compile(
    r"[A-Z013b](?<!\w.)(?:(?<=[A-Z])[A-Z]\d\d(?> ?[A-Z\d]{4}){3,7}+(?: ?[A-Z\d]{1,3})?"
    r"|(?<=b)c1[a-z\d]{25,60}+|(?<=0)x[a-fA-F\d]{40}|(?<=[13T])[a-km-zA-HJ-NP-Z1-9]{25,34}+)\b"
)


def marks_of(mail: Mail, body: Body, files: Files, returned: Returned | None) -> Marks:
    page, said, domain = body.page, files.content, registered_domain(mail.sender.rpartition("@")[2])
    shown = (page.text if page.text.strip() else body.plain) or page.whole_text or "\n".join(mail.plain)
    heading = f"{body.subject}\n{mail.headers.get('from', '').rpartition('<')[0]}\n"
    text = heading + shown[:_MOST_CHARS]
    pieces = URL.split(text) if "://" in text or "www." in text else [text]
    text, enclosed = " ".join(pieces[::2]), URL.sub(" ", said.text[:_MOST_CHARS])

    links, contacts = [], [text, enclosed]
    for target in dict.fromkeys([*page.links, *pieces[1::2], *said.links]):
        if target[:4].lower() in ("http", "www."):
            links.append(target)
        elif target.startswith(("tel:", "mailto:")):
            contacts.append(target[:200])
    found = _places_in(links[: 8 * MAX_LINKS], domain) | _contacts_in("\n".join(contacts), mail)
    if returned:  # A bounce's own addresses, numbers and files are new each time.
        found |= {"address": [], "phone": [], "returned": list(map(bytes.decode, words_of(returned.about)))}
    for file in files.without_codes if not returned else ():
        if not file.is_formality:
            found.setdefault("picture" if file.is_picture else "file", []).append(file.digest[:6].hex())

    values, own, endings = list[str](), 0, (f":{domain}", f".{domain}", f"@{domain}")
    for kind, of_kind in found.items():
        for value in list(dict.fromkeys(of_kind))[: _MOST_PAGES if kind == "page" else _MOST_OF_A_KIND]:
            values.append(mark := f"{kind}:{value[:_MOST_VALUE_CHARS]}")
            own |= mark.partition("/")[0].endswith(endings) << len(values) - 1

    # The words of the subject and of the sender's name count twice, and the reader's name not at all.
    reader = mail.headers.get("to", "").lower().encode(errors="replace").translate(_ONLY_LETTERS).split()
    words = set(words_of(text)).difference(reader)
    words.update(map(b" ".__add__, words.intersection(words_of(heading))))
    is_awaited = files.unopened and sum(map(attrgetter("size"), files.all)) <= _ALWAYS_OPENED_BYTES
    file_words = _table_of(set(words_of(enclosed))) if enclosed or is_awaited else b""
    return Marks(tuple(values), _table_of(words), domain, own, file_words)


def _places_in(links: list[str], own_domain: str) -> dict[Kind, list[str]]:
    """Returns where the links lead: their registered domains, and their pages outside From's domain."""
    places, pages = [], []
    links = list(map(unwrapped, links)) if any(map(WRAPPED.search, links)) else links
    for host, path, _ in zip(*split_links(links), strict=True) if links else ():
        page = path.partition("?")[0].partition("#")[0].strip("/")
        digest = xxh3_64_hexdigest(f"{host}/{page}".encode(errors="replace"))[:8]
        if page and _SHARED_HOST.match(host):
            places.append(f"{host}/{digest}")
        elif domain := link_domain(host):
            places.append(domain)
            pages += [digest] * bool(page and domain != own_domain)
    return {"link": places, "page": pages}


def _contacts_in(text: str, mail: Mail) -> dict[Kind, list[str]]:
    """Returns the phone numbers, addresses and account numbers in a text, and the address for replies."""
    text = text if text.isascii() else _INVISIBLE.sub("", unicodedata.normalize("NFKC", text))
    phones, addresses = [], []
    for number in filterfalse(_NO_PHONE.match, _NUMBER.findall(text)):
        if 9 <= len(digits := _NO_DIGIT.sub("", number.translate(_AS_DIGITS))) <= 15:
            phones.append(digits[-10:] if masked(number) == number else concealed(digits[-10:]))
    for word in text.lower().split() if "@" in text else ():
        if "@" in word and (found := ADDRESS.search(word)) and found[0].rstrip(".") not in mail.addressees:
            addresses.append(found[0].rstrip("."))
    reply = address_in(mail.headers["reply-to"]) if "reply-to" in mail.headers else ""
    accounts = list(map(concealed, map(methodcaller("replace", " ", ""), _ACCOUNT.findall(text))))
    replies = [reply] * (reply not in ("", mail.sender))
    return {"phone": phones, "address": addresses, "reply": replies, "account": accounts}


def _table_of(words: set[bytes]) -> bytes:
    """Returns a table of bits, with one set for each word of three letters or more."""
    hashes = np.array(list(map(xxh3_64_intdigest, words)), np.uint64)[np.array(list(map(len, words))) > 2]
    table = np.zeros(min(max(1 << (4 * len(hashes)).bit_length(), _LEAST_PLACES), _MOST_PLACES), np.bool_)
    table[hashes % len(table)] = True
    return np.packbits(table).tobytes()
