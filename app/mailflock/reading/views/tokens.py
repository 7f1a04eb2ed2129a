"""Makes a mail's fingerprint, by choosing the tokens of each view and having them sketched."""

import math
from functools import lru_cache
from itertools import compress
from operator import attrgetter, itemgetter

from xxhash import xxh3_64_digest

from mailflock.reading.attachments.files import Files
from mailflock.reading.attachments.pictures import Picture
from mailflock.reading.fingerprint import MAX_SUBJECT_CHARS, Fingerprint
from mailflock.reading.layout import FLAGS, SIZES, SPANS, STEPS_PER_DOUBLING
from mailflock.reading.links import SplitLinks, registered_domain
from mailflock.reading.mail import Mail
from mailflock.reading.text.content import Content
from mailflock.reading.text.words import words_of
from mailflock.reading.views import shapes
from mailflock.reading.views.minhash import TOKEN_BYTES, Tokens, minhash

_EDGE_WORDS = 25
_MAX_LETTERS = 1000
_MIN_BRAND_LETTERS = 5
_BRANDED = 1000
_PICTURE_GRID = 16
_NO_PICTURE = Picture()
_rotations = itemgetter(*(slice(at, at + TOKEN_BYTES) for at in range(TOKEN_BYTES)))
_BITS = [1 << bit for bit in range(len(FLAGS))]
_in_order_of_flags, _in_order_of_sizes = itemgetter(*FLAGS), itemgetter(*SIZES)


def fingerprint_of(mail: Mail, content: Content, links: SplitLinks, files: Files) -> Fingerprint:
    """Returns the fingerprint of a mail's content, given its links and what is known of its files."""
    largest = max(filter(attrgetter("is_picture"), content.attachments), key=attrgetter("size"), default=None)
    largest = largest or next(filter(files.pictures.__contains__, content.attachments), None)
    picture = files.pictures[largest] if largest else _NO_PICTURE
    words, subject = words_of(content.text), b" ".join(words_of(content.subject))
    letters = b"".join(words)[:_MAX_LETTERS]
    sender_tokens, is_branded = _sender_tokens(mail, letters)
    views, keys = minhash(
        {
            "letters": letters,
            "subject": subject,
            **sender_tokens,
            **_text_tokens(mail, content, words),
            **_file_tokens(content, picture),
            **shapes.markup_tokens(mail, content),
            **shapes.header_tokens(mail),
            **shapes.part_tokens(mail),
            **shapes.link_tokens(links, content.common_domains),
        }
    )
    views[SPANS["thumbnail"]], views[SPANS["detail"]] = picture.thumbnail, picture.detail
    views[SPANS["sizes"]] = _sizes(content, picture, len(words), len(subject), is_branded)
    views[SPANS["flags"].start] = _flags(mail, content, picture)
    start = mail.subject.rfind(content.subject)
    tag_chars = len(mail.subject) - len(content.subject) if start < 0 else start
    views[SPANS["subject_tags"].start] = min(tag_chars, MAX_SUBJECT_CHARS)
    shown = mail.masked_subject[:MAX_SUBJECT_CHARS]
    return Fingerprint(bytes(views), b"" if content.is_sealed else keys, shown)


def _text_tokens(mail: Mail, content: Content, words: list[bytes]) -> Tokens:
    """Returns the tokens for what the mail says. Its words serve four views, and are hashed once."""
    hashes = b"".join(map(xxh3_64_digest, words))
    # Opening and closing never overlap, so that a short mail's greeting or tagline shows in only one.
    edge = min(_EDGE_WORDS, (len(words) + 1) // 2) * TOKEN_BYTES
    text = content.text if content.whole_text is None else content.whole_text
    parent = mail.headers.get("in-reply-to", "")
    said = "\n".join((mail.sender, mail.subject, parent, text)).encode(errors="replace")
    digest = xxh3_64_digest(content.only_files or said) if content.only_files or said.strip() else b""
    return {
        "words": hashes,
        "phrases": hashes,
        "opening": hashes[:edge],
        "closing": hashes[-edge:],
        "enclosed": words_of(content.enclosed) if content.enclosed else [],
        # This is equal only for copies. Several tokens fill the view, so that it cannot agree by chance.
        "verbatim": _rotations(digest * 2) if digest else [],
    }


def _sender_tokens(mail: Mail, letters: bytes) -> tuple[Tokens, bool]:
    """Returns the tokens for who sent the mail, and whether its text or sender's name spells its domain.

    A firm's mail does. Two such mails from two domains are of two firms; a forged sender says nothing.
    """
    name, host = words_of(mail.headers.get("from", "").rpartition("<")[0]), mail.sender.rpartition("@")[2]
    said, is_branded = b"".join(name) + letters, False
    for label in words_of(host.rpartition(".")[0].replace("-", "")):
        is_branded |= len(label) >= _MIN_BRAND_LETTERS and label in said
    tokens = {
        "sender": [mail.sender.encode()],
        "sender_domain": [registered_domain(host).encode()],
        "sender_name": [b" ".join(name)],
    }
    return tokens, is_branded


def _file_tokens(content: Content, picture: Picture) -> Tokens:
    size = b"%d %d" % (picture.width // _PICTURE_GRID, picture.height // _PICTURE_GRID)
    names = shapes.name_shapes(content) if content.attachments or content.inline_pictures else []
    return {
        "attachments": b"".join(map(attrgetter("token"), content.attachments)),
        "picture_size": [size] if picture.width else [],
        "file_shapes": [*picture.encoding, *names],
    }


def _sizes(content: Content, picture: Picture, words: int, subject_bytes: int, is_branded: bool) -> bytes:
    sizes = {
        "words": words,
        "lines": len(content.lines),
        "tags": len(content.tags),
        "links": len(content.links),
        "subject": subject_bytes,
        "attachments": len(content.attachments),
        "inline_pictures": len(content.inline_pictures),
        "picture_width": picture.width,
        "picture_height": picture.height,
        "picture_bytes": picture.file_bytes,
        "brand": _BRANDED * is_branded,
    }
    return bytes(map(_on_log_scale, _in_order_of_sizes(sizes)))


@lru_cache(maxsize=4096)
def _on_log_scale(size: int) -> int:
    return min(round(STEPS_PER_DOUBLING * math.log2(size + 1)), 255)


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
    return sum(compress(_BITS, _in_order_of_flags(flags)))
