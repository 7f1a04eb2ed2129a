"""Makes the tokens for how a mail is built, which stays the same when a template's words change."""

import re
import string
from collections.abc import Set
from functools import partial

from mailflock.reading.links import SplitLinks
from mailflock.reading.mail import Mail
from mailflock.reading.text.content import Content
from mailflock.reading.text.html import squeezed_tag
from mailflock.reading.views.minhash import Tokens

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
_LETTERS_AND_DIGITS = (string.ascii_lowercase + string.ascii_uppercase + string.digits).encode()
_CLASSES = bytes.maketrans(_LETTERS_AND_DIGITS + bytes(range(128, 256)), b"a" * (52 + 10 + 128))
_CASES = bytes.maketrans(_LETTERS_AND_DIGITS, b"a" * 26 + b"A" * 26 + b"0" * 10)
_NOT_ADDRESS_SYNTAX = bytes(set(range(256)) - set(b'"<>()@,'))
_BOUNDARY = re.compile(r"""boundary\s*=\s*"?([^";]*)""", re.IGNORECASE)
_PATH_WORD = re.compile(r"[\w-]+")
_MAX_NAME_CHARS = 200
# Up to any link in it, which may differ for each recipient.
_TAG = re.compile(rb"<[!a-zA-Z](?>[^<>:]++|(?<!http)(?<!https)(?<!cid):)*+")
_MAX_SOURCE_CHARS = 8000
_MAX_PART_HEADS = 8
# A text's shape has its punctuation as it is, and one "a" for each run of letters and digits.
_shape = partial(re.compile(rb"[a-zA-Z0-9\x80-\xff]+").sub, b"a")


def header_tokens(mail: Mail) -> Tokens:
    """Returns the tokens for the habits of the program that wrote the headers, and for the thread."""
    header = mail.headers.get
    message_id = header("message-id", "").partition("@")[0].encode()
    found = _BOUNDARY.search(header("content-type", ""))
    boundary = found[1].encode() if found else b""
    mailer = (header("x-mailer") or header("user-agent", "")).encode()
    shapes = {
        b"id": _shape(message_id),
        b"id layout": message_id.translate(_CLASSES),
        b"id case": bytes(sorted(set(message_id.translate(_CASES)) & set(b"aA0"))),
        b"boundary": _shape(boundary),
        b"boundary layout": boundary.translate(_CLASSES),
        b"mailer": mailer.translate(None, b"0123456789."),
        b"mailer version": mailer,
        b"from": header("from", "")[:80].encode().translate(None, _NOT_ADDRESS_SYNTAX),
        b"to": header("to", "")[:80].encode().translate(None, _NOT_ADDRESS_SYNTAX),
        b"date": _shape(header("date", "").encode()).replace(b"-", b"+"),
    }
    # The first of these Message-IDs began the thread.
    ids = header("references") or header("in-reply-to") or header("message-id")
    return {
        "header_order": map(str.encode, filter(_AUTHOR_HEADERS.__contains__, mail.headers)),
        "header_shapes": [name + b" " + shape for name, shape in shapes.items() if shape],
        "thread": [ids.partition(">")[0].strip(" <").encode(errors="replace")] if ids else [],
    }


def part_tokens(mail: Mail) -> Tokens:
    """Returns the tokens for the MIME tree, and for how the parts' own headers are written.

    Tools that pose as a mail client rarely copy those well.
    """
    tree, heads = [], []
    for number, part in enumerate(mail.structure):
        summary, *headers = part.encode(errors="replace").split(b"\n")
        tree.append(summary)
        if 0 < number <= _MAX_PART_HEADS:
            kind = summary.partition(b" ")[2].partition(b"/")[0]
            names = [kind]
            for header in headers:
                name, _, value = header.partition(b":")
                names.append(name)
                heads.append(kind + name + _shape(value))
                if name == b"content-id":
                    heads += [value[:20].translate(_CLASSES), bytes(sorted(set(value.translate(_CASES))))]
            heads.append(b" ".join(names))
    return {"mime_tree": tree, "mime_tree.heads": heads}


def markup_tokens(mail: Mail, content: Content) -> Tokens:
    """Returns the tokens for the layout of the plain text and for the HTML's tags."""
    lines = "\n".join(content.lines).encode().translate(_CASES).split(b"\n") if content.lines else []
    # Parsing evens out the habits that tell tools apart, so the first tags also count as they are written.
    source = mail.html[0][:_MAX_SOURCE_CHARS].encode(errors="replace") if mail.html else b""
    written = set(_TAG.findall(source.translate(None, b"0123456789")))
    if content.frame:
        written = {tag for tag in written if squeezed_tag(tag) not in content.frame}
    return {
        # Of each line count its rough length, and the kinds of character that it starts and ends with.
        "layout": [b"%d %b%b" % (len(line).bit_length(), line[:1], line[-1:]) for line in lines],
        "tags": map(str.encode, content.tags),
        "styles": written,
    }


def link_tokens(links: SplitLinks, common_domains: Set[str]) -> Tokens:
    """Returns the tokens for the links' registered domains, the words of their paths, and their shapes."""
    domains, paths, shapes = [], [], []
    for host, path, domain in zip(*links, strict=True):
        if domain not in common_domains:
            domains.append(domain.encode())
            paths += _PATH_WORD.findall(path)
            shapes.append(b"%d %b" % (host.count("."), _shape(path.encode())))
        elif len(path) > 1:
            # All links of a common domain look alike, so only the very same one is evidence.
            paths.append(host + path)
    return {"link_domains": domains, "link_paths": map(str.encode, paths), "link_shapes": shapes}


def name_shapes(content: Content) -> list[bytes]:
    """Returns the tokens for how the first attached file and the first inline picture are named."""
    names = [content.attachments[0].filename] if content.attachments else []
    shapes = []
    for name in names + content.inline_pictures[:1]:
        encoded = name[:_MAX_NAME_CHARS].encode(errors="replace")
        shapes += [_shape(encoded), encoded[:24].translate(_CLASSES)]
    return shapes
