"""kernel/marks.c and kernel/contacts.c."""

import re

import numpy as np
from xxhash import xxh3_64_hexdigest, xxh3_64_intdigest

from mailflock.reading.fingerprint import Marks
from mailflock.reading.limits import MAX_LINKS
from mailflock.reading.links import URL, link_domain, registered_domain, unwrapped
from mailflock.reading.mail import ADDRESS, address_in
from mailflock.reading.marks import SHARED_HOST, accounts_in, are_awaited, file_marks, normalised, phone_in
from reference.words import split_link, words_of

_MOST_CHARS = 32 * 1024
_ONLY_LETTERS = bytes(code if chr(code).isalpha() else 32 for code in range(256))
_NUMBER = re.compile(
    r"[+(\dO](?<![\w-].)(?>[^\w\n,;:@=#$%€£]{0,3}+(?:\d|[OolI](?![a-km-np-zA-HJ-NP-Z]))){8,20}+"
)


def marks_of(mail, body, files, returned):
    page, said, domain = body.page, files.content, registered_domain(mail.sender.rpartition("@")[2])
    shown = (page.text if page.text.strip() else body.plain) or page.whole_text or "\n".join(mail.plain)
    heading = f"{body.subject}\n{mail.headers.get('from', '').rpartition('<')[0]}\n"
    pieces = URL.split(heading + shown[:_MOST_CHARS])
    text, enclosed = " ".join(pieces[::2]), URL.sub(" ", said.text[:_MOST_CHARS])
    targets = list(dict.fromkeys([*page.links, *pieces[1::2], *said.links]))
    links = [each for each in targets if each[:4].lower() in ("http", "www.")][: 8 * MAX_LINKS]
    contacts = [text, enclosed, *(each[:200] for each in targets if each.startswith(("tel:", "mailto:")))]

    found = _places_in(links, domain) | _contacts_in(normalised("\n".join(contacts)), mail)
    if returned:
        found |= {
            "address": [],
            "phone": [],
            "returned": [each.decode() for each in words_of(returned.about)],
        }
    else:
        found |= dict(file_marks(files))
    values = [
        f"{kind}:{value[:80]}"
        for kind, of_kind in found.items()
        for value in list(dict.fromkeys(of_kind))[: 3 if kind == "page" else 8]
    ]
    endings = (f":{domain}", f".{domain}", f"@{domain}")
    own = sum(each.partition("/")[0].endswith(endings) << at for at, each in enumerate(values))

    reader = mail.headers.get("to", "").lower().encode(errors="replace").translate(_ONLY_LETTERS).split()
    words = set(words_of(text)).difference(reader)
    words |= {b" " + each for each in words.intersection(words_of(heading))}
    has_file_words = enclosed or (files.unopened and are_awaited(files))
    return Marks(
        tuple(values),
        _table_of(words),
        domain,
        own,
        _table_of(set(words_of(enclosed))) if has_file_words else b"",
    )


def _places_in(links, own_domain):
    places, pages = [], []
    for host, path, _ in map(split_link, map(unwrapped, links)):
        page = path.partition("?")[0].partition("#")[0].strip("/")
        digest = xxh3_64_hexdigest(f"{host}/{page}".encode(errors="replace"))[:8]
        if page and SHARED_HOST.match(host):
            places.append(f"{host}/{digest}")
        elif domain := link_domain(host):
            places.append(domain)
            pages += [digest] if page and domain != own_domain else []
    return {"link": places, "page": pages}


def _contacts_in(text, mail):
    addresses = [found[0].rstrip(".") for found in map(ADDRESS.search, text.lower().split()) if found]
    reply = address_in(mail.headers.get("reply-to", ""))
    return {
        "phone": list(filter(None, map(phone_in, _NUMBER.findall(text)))),
        "address": [each for each in addresses if each not in mail.addressees],
        "reply": [] if reply in ("", mail.sender) else [reply],
        "account": accounts_in(text),
    }


def _table_of(words):
    hashes = [xxh3_64_intdigest(each) for each in words if len(each) > 2]
    table = np.zeros(min(max(1 << (4 * len(hashes)).bit_length(), 512), 4096), np.bool_)
    table[[each % len(table) for each in hashes]] = True
    return np.packbits(table).tobytes()
