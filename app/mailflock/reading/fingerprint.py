"""A mail's fingerprint: all that is needed to find and score its batch, and no learned weights."""

import math
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from xxhash import xxh3_64_digest

from mailflock.reading import shapes
from mailflock.reading.content import Content
from mailflock.reading.layout import FLAGS, SIZES, SPANS, STEPS_PER_DOUBLING
from mailflock.reading.mail import Mail
from mailflock.reading.picture import Picture, largest_picture
from mailflock.reading.sketch import KEY_BYTES, TOKEN_BYTES, Tokens, hashed, sketch
from mailflock.reading.words import words_of

MAX_SUBJECT_CHARS = 120
_EDGE_WORDS = 25
_MAX_LETTERS = 1000
_MIN_BRAND_LETTERS = 5
_BRANDED = 1000
_PICTURE_GRID = 16
_SUBJECT_TAGS = SPANS["subject_tags"].start
_KEY = re.compile(b"." * KEY_BYTES, re.DOTALL)


class Fingerprint(NamedTuple):
    views: bytes
    """Laid out as `layout.VIEWS` says."""
    packed_keys: bytes
    subject: str
    """The only readable text; empty where none may be stored."""

    @property
    def keys(self) -> list[bytes]:
        """Index keys. Mails of one batch are likely to share at least one."""
        return keys_in(self.packed_keys)

    @property
    def own_subject(self) -> str:
        """Without the common tags that it starts with."""
        return self.subject if self.is_format_1 else self.subject[self.views[_SUBJECT_TAGS] :]

    @property
    def is_format_1(self) -> bool:
        """Then it was made of the mail as `parse_mail` and `sifted` read it with `as_format_1`."""
        return len(self.views) <= _SUBJECT_TAGS

    @property
    def names_its_domain(self) -> bool:
        return bool(self.views[SPANS["sizes"].start + SIZES.index("brand")])

    def has(self, flag: str) -> bool:
        return bool(self.views[SPANS["flags"].start] >> FLAGS.index(flag) & 1)


def keys_in(packed: bytes) -> list[bytes]:
    return _KEY.findall(packed)


def fingerprint_of(
    mail: Mail, content: Content, decoded: Mapping[bytes, Picture] | None = None
) -> Fingerprint:
    """`decoded` has the pictures that need not be decoded again."""
    picture = largest_picture(content.attachments, decoded or {})
    tokens, sizes = _tokens(mail, content, picture)
    views, keys = sketch(tokens)
    views[SPANS["thumbnail"]], views[SPANS["detail"]] = picture.thumbnail, picture.detail
    views[SPANS["sizes"]] = bytes(map(_on_log_scale, sizes))
    views[SPANS["flags"].start] = _flags(mail, content, picture)
    views[_SUBJECT_TAGS] = _subject_tags(mail, content)
    return Fingerprint(bytes(views), b"" if content.is_sealed else keys, mail.subject[:MAX_SUBJECT_CHARS])


@lru_cache(maxsize=4096)
def _on_log_scale(size: int) -> int:
    return min(round(STEPS_PER_DOUBLING * math.log2(size + 1)), 255)


def _tokens(mail: Mail, content: Content, picture: Picture) -> tuple[Tokens, list[int]]:
    """With the values of the "sizes" view."""
    words, subject = words_of(content.text), b" ".join(words_of(content.subject))
    letters, name = b"".join(words)[:_MAX_LETTERS], words_of(mail.header("from").rpartition("<")[0])
    domains, paths, link_shapes = shapes.link_tokens(content.links, content.common_domains)
    picture_size = b"%d %d" % (picture.width // _PICTURE_GRID, picture.height // _PICTURE_GRID)
    # The two never overlap, so that a short mail's shared greeting or tagline shows in only one.
    edge = min(_EDGE_WORDS, (len(words) + 1) // 2) * TOKEN_BYTES
    text = hashed(words)
    tokens = {
        "words": text,
        "phrases": text,
        "letters": letters,
        "opening": text[:edge],
        "closing": text[-edge:],
        "subject": subject,
        "layout": hashed(shapes.line_shapes(content.lines)),
        "tags": hashed(map(str.encode, content.tags)),
        "styles": hashed(shapes.written_tags(mail, content.frame)),
        "header_order": hashed(shapes.header_order(mail)),
        "header_shapes": hashed(shapes.header_shapes(mail)),
        "mime_tree": hashed(shapes.mime_tree(mail)),
        "mime_tree.heads": hashed(shapes.part_heads(mail)),
        "link_domains": hashed(domains),
        "link_paths": hashed(paths),
        "link_shapes": hashed(link_shapes),
        "sender": hashed([mail.sender.encode()]),
        "sender_domain": hashed([shapes.registered_domain(mail.sender.rpartition("@")[2]).encode()]),
        "sender_name": hashed([b" ".join(name)]),
        "attachments": hashed([each.content.rstrip() for each in content.attachments]),
        "picture_size": hashed([picture_size] if picture.width else []),
        "verbatim": hashed(_verbatim(mail, content)),
        "enclosed": hashed(words_of(content.enclosed)) if content.enclosed else b"",
        "thread": hashed(_thread(mail)),
        "file_shapes": hashed([*picture.encoding, *shapes.file_shapes(content)]),
    }
    sizes = {
        "words": len(words),
        "lines": len(content.lines),
        "tags": len(content.tags),
        "links": len(content.links),
        "subject": len(subject),
        "attachments": len(content.attachments),
        "inline_pictures": len(content.inline_pictures),
        "picture_width": picture.width,
        "picture_height": picture.height,
        "picture_bytes": picture.file_bytes,
        "brand": _BRANDED * _names_its_domain(mail, b"".join(name) + letters),
    }
    return tokens, [sizes[each] for each in SIZES]


def _subject_tags(mail: Mail, content: Content) -> int:
    start = mail.subject.rfind(content.subject)
    return min(len(mail.subject) - len(content.subject) if start < 0 else start, MAX_SUBJECT_CHARS)


def _verbatim(mail: Mail, content: Content) -> list[bytes]:
    """Equal only for copies of one mail. Several tokens fill the view, so that it cannot agree by chance."""
    text = content.text if content.whole_text is None else content.whole_text
    said = "\n".join((mail.sender, mail.subject, mail.header("in-reply-to"), text)).encode(errors="replace")
    digest = xxh3_64_digest(content.only_files or said)
    return (
        [digest[at:] + digest[:at] for at in range(len(digest))] if content.only_files or said.strip() else []
    )


def _thread(mail: Mail) -> list[bytes]:
    """The Message-ID that began it."""
    ids = mail.header("references") or mail.header("in-reply-to") or mail.header("message-id")
    return [ids.partition(">")[0].strip(" <").encode(errors="replace")] if ids else []


def _names_its_domain(mail: Mail, said: bytes) -> bool:
    """A firm's mail does. Two such mails from two domains are of two firms; a forged sender says nothing."""
    labels = words_of(mail.sender.rpartition("@")[2].rpartition(".")[0].replace("-", ""))
    return any(len(label) >= _MIN_BRAND_LETTERS and label in said for label in labels)


def _flags(mail: Mail, content: Content, picture: Picture) -> int:
    flags = {
        "in_thread": content.in_thread,
        "reply_subject": content.reply_subject,
        "quotes": content.quotes,
        "list_mail": "list-post" in mail.headers,
        "html": bool(mail.html),
        "plain": bool(content.lines),
        "picture": picture.file_bytes > 0,
        "patch": content.patch,
    }
    return sum(flags[name] << bit for bit, name in enumerate(FLAGS))
