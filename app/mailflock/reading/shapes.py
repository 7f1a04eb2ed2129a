"""Tokens for how a mail is built, which stays the same when a template's words change."""

import re
import string
from collections.abc import Set
from functools import cache, lru_cache

from publicsuffixlist import PublicSuffixList

from mailflock.reading.content import Content
from mailflock.reading.html import squeezed_tag
from mailflock.reading.mail import Mail

# Only headers that a mail's author writes are evidence. Servers and mail stores add and invent
# others at will, so no list of those could be complete.
_AUTHOR_HEADERS = frozenset(
    {
        *("from", "to", "cc", "reply-to", "subject", "date", "message-id", "in-reply-to", "references"),
        *("mime-version", "content-type", "content-transfer-encoding", "content-disposition"),
        *("content-language", "content-class", "accept-language", "x-accept-language", "organization"),
        *("x-mailer", "user-agent", "x-mimeole", "x-priority", "x-msmail-priority", "importance"),
        *("thread-index", "thread-topic", "auto-submitted", "feedback-id", "list-unsubscribe-post"),
    }
)
_CLASSES = bytes.maketrans(
    (string.ascii_letters + string.digits).encode() + bytes(range(128, 256)), b"a" * (52 + 10 + 128)
)
_CASES = bytes.maketrans(
    (string.ascii_lowercase + string.ascii_uppercase + string.digits).encode(),
    b"a" * 26 + b"A" * 26 + b"0" * 10,
)
_NOT_ADDRESS_SYNTAX = bytes(set(range(256)) - set(b'"<>()@,'))
_RUN = re.compile(rb"aa+")
_BOUNDARY = re.compile(r"""boundary\s*=\s*"?([^";]*)""", re.IGNORECASE)
_LINK = re.compile(r"(?:https?://)?(?:[^/?#@]*@)?([^/?#:]*)[^/?#]*(.*)", re.DOTALL)
_PATH_WORD = re.compile(r"[\w-]+")
_MAX_LINK_CHARS = 200
# Up to any link in it, which may differ for each recipient.
_TAG = re.compile(rb"<[!a-zA-Z](?>[^<>:]++|(?<!http)(?<!https)(?<!cid):)*+")
_MAX_SOURCE_CHARS = 8000
_MAX_PART_HEADS = 8


def header_order(mail: Mail) -> list[bytes]:
    return [name.encode() for name in mail.headers if name in _AUTHOR_HEADERS]


def header_shapes(mail: Mail) -> list[bytes]:
    """The habits of the program that wrote the headers."""
    message_id = mail.header("message-id").partition("@")[0].encode()
    found = _BOUNDARY.search(mail.header("content-type"))
    boundary = found[1].encode() if found else b""
    mailer = (mail.header("x-mailer") or mail.header("user-agent")).encode()
    shapes = {
        b"id": _shape(message_id),
        b"id layout": message_id.translate(_CLASSES),
        b"id case": _character_classes(message_id),
        b"boundary": _shape(boundary),
        b"boundary layout": boundary.translate(_CLASSES),
        b"mailer": mailer.translate(None, b"0123456789."),
        b"mailer version": mailer,
        b"from": _punctuation(mail.header("from")),
        b"to": _punctuation(mail.header("to")),
        b"date": _shape(mail.header("date").encode()).replace(b"-", b"+"),
    }
    return [name + b" " + shape for name, shape in shapes.items() if shape]


def mime_tree(mail: Mail) -> list[bytes]:
    return [part.partition("\n")[0].encode() for part in mail.structure]


def part_heads(mail: Mail) -> list[bytes]:
    """How the parts' own headers are written. Tools that pose as a mail client rarely copy these well."""
    tokens = []
    for part in mail.structure[1 : 1 + _MAX_PART_HEADS]:
        summary, *headers = part.encode(errors="replace").split(b"\n")
        kind = summary.partition(b" ")[2].partition(b"/")[0]
        names = [kind]
        for header in headers:
            name, _, value = header.partition(b":")
            names.append(name)
            tokens.append(kind + name + _shape(value))
            if name == b"content-id":
                tokens += [value[:20].translate(_CLASSES), bytes(sorted(set(value.translate(_CASES))))]
        tokens.append(b" ".join(names))
    return tokens


def file_shapes(content: Content) -> list[bytes]:
    """How the first attached file and the first inline picture are named."""
    names = [each.filename for each in content.attachments[:1]] + content.inline_pictures[:1]
    encoded = [name[:_MAX_LINK_CHARS].encode(errors="replace") for name in names]
    return [shape for name in encoded for shape in (_shape(name), name[:24].translate(_CLASSES))]


def line_shapes(lines: list[str]) -> list[bytes]:
    """For each line: roughly how long it is, and the kind of character that it starts and ends with."""
    encoded = "\n".join(lines).encode().translate(_CASES).split(b"\n") if lines else []
    return [b"%d %b%b" % (len(line).bit_length(), line[:1], line[-1:]) for line in encoded]


def link_tokens(
    links: list[str], common_domains: Set[str] = frozenset()
) -> tuple[list[bytes], list[bytes], list[bytes]]:
    """The links' registered domains, the words of their paths, and their shapes.

    All links of a common domain look alike, so only the very same one is evidence.
    """
    domains, paths, shapes = [], [], []
    for link in links:
        if parts := _LINK.match(link[:_MAX_LINK_CHARS].lower()):
            host, path = parts.groups()
            if (domain := registered_domain(host)) in common_domains:
                paths += [host + path] if len(path) > 1 else []
                continue
            domains.append(domain.encode())
            paths += _PATH_WORD.findall(path)
            shapes.append(b"%d %b" % (host.count("."), _shape(path.encode())))
    return domains, [word.encode() for word in paths], shapes


def domain_of(link: str) -> str:
    parts = _LINK.match(link[:_MAX_LINK_CHARS].lower())
    return registered_domain(parts[1]) if parts else ""


def written_tags(mail: Mail, frame: frozenset[bytes]) -> set[bytes]:
    """The first tags as they stand in the source. Parsing evens out the habits that tell tools apart."""
    if not mail.html:
        return set()
    source = mail.html[0][:_MAX_SOURCE_CHARS].encode(errors="replace").translate(None, b"0123456789")
    tags = set(_TAG.findall(source))
    return {tag for tag in tags if squeezed_tag(tag) not in frame} if frame else tags


@lru_cache(maxsize=4096)
def registered_domain(host: str) -> str:
    if host.rpartition(".")[2].isdigit():  # an IP address
        return host
    return _suffixes().privatesuffix(host) or host


@cache
def _suffixes() -> PublicSuffixList:
    return PublicSuffixList()


def _shape(text: bytes) -> bytes:
    """Punctuation as it is, with one "a" for each run of letters and digits."""
    return _RUN.sub(b"a", text.translate(_CLASSES))


def _character_classes(text: bytes) -> bytes:
    return bytes(sorted(set(text.translate(_CASES)) & set(b"aA0")))


def _punctuation(addresses: str) -> bytes:
    return addresses[:80].encode().translate(None, _NOT_ADDRESS_SYNTAX)
