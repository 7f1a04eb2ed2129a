"""kernel/shapes.c."""

import re
import string
from functools import partial

from mailflock.reading.text.html import squeezed_tag
from mailflock.reading.views import AUTHOR_HEADERS, BOUNDARY
from reference.words import split_link

_LETTERS_AND_DIGITS = (string.ascii_lowercase + string.ascii_uppercase + string.digits).encode()
_CLASSES = bytes.maketrans(_LETTERS_AND_DIGITS + bytes(range(128, 256)), b"a" * (52 + 10 + 128))
_CASES = bytes.maketrans(_LETTERS_AND_DIGITS, b"a" * 26 + b"A" * 26 + b"0" * 10)
_NOT_ADDRESS_SYNTAX = bytes(set(range(256)) - set(b'"<>()@,'))
_PATH_WORD = re.compile(r"[\w-]+")
_MAX_NAME_CHARS = 200
_TAG = re.compile(rb"<[!a-zA-Z](?>[^<>:]++|(?<!http)(?<!https)(?<!cid):)*+")
_MAX_SOURCE_CHARS = 8000
_MAX_PART_HEADS = 8
_shape = partial(re.compile(rb"[a-zA-Z0-9\x80-\xff]+").sub, b"a")


def header_tokens(mail):
    header = mail.headers.get
    message_id = header("message-id", "").partition("@")[0].encode(errors="replace")
    found = BOUNDARY.search(header("content-type", ""))
    boundary = found[1].encode(errors="replace") if found else b""
    mailer = (header("x-mailer") or header("user-agent", "")).encode(errors="replace")
    shapes = {
        b"id": _shape(message_id),
        b"id layout": message_id.translate(_CLASSES),
        b"id case": bytes(sorted(set(message_id.translate(_CASES)) & set(b"aA0"))),
        b"boundary": _shape(boundary),
        b"boundary layout": boundary.translate(_CLASSES),
        b"mailer": mailer.translate(None, b"0123456789."),
        b"mailer version": mailer,
        b"from": header("from", "")[:80].encode(errors="replace").translate(None, _NOT_ADDRESS_SYNTAX),
        b"to": header("to", "")[:80].encode(errors="replace").translate(None, _NOT_ADDRESS_SYNTAX),
        b"date": _shape(header("date", "").encode(errors="replace")).replace(b"-", b"+"),
    }
    ids = header("references") or header("in-reply-to") or header("message-id")
    return {
        "header_order": map(str.encode, filter(AUTHOR_HEADERS.__contains__, mail.headers)),
        "header_shapes": [name + b" " + shape for name, shape in shapes.items() if shape],
        "thread": [ids.partition(">")[0].strip(" <").encode(errors="replace")] if ids else [],
    }


def part_tokens(mail):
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


def markup_tokens(mail, content):
    lines = content.lines.encode(errors="replace").translate(_CASES).split(b"\n") if content.lines else []
    source = mail.html[0][:_MAX_SOURCE_CHARS].encode(errors="replace") if mail.html else b""
    written = set(_TAG.findall(source.translate(None, b"0123456789")))
    if content.frame:
        written = {tag for tag in written if squeezed_tag(tag) not in content.frame}
    return {
        "layout": [b"%d %b%b" % (len(line).bit_length(), line[:1], line[-1:]) for line in lines],
        "tags": [each.encode(errors="replace") for each in content.tags],
        "styles": written,
    }


def link_tokens(content):
    domains, paths, shapes = [], [], []
    for host, path, domain in map(split_link, content.links):
        if domain not in content.common_domains:
            domains.append(domain.encode(errors="replace"))
            paths += _PATH_WORD.findall(path)
            shapes.append(b"%d %b" % (host.count("."), _shape(path.encode(errors="replace"))))
        elif len(path) > 1:
            paths.append(host + path)
    return {
        "link_domains": domains,
        "link_paths": [each.encode(errors="replace") for each in paths],
        "link_shapes": shapes,
    }


def name_shapes(content):
    names = [content.attachments[0].filename] if content.attachments else []
    shapes = []
    for name in names + content.inline_pictures[:1]:
        encoded = name[:_MAX_NAME_CHARS].encode(errors="replace")
        shapes += [_shape(encoded), encoded[:24].translate(_CLASSES)]
    return shapes
