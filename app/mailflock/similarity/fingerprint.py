"""A mail's fingerprint: all that is needed to find and score its batch, and no learned weights."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_digest

from mailflock.mail.content import Content, own_content
from mailflock.mail.message import Mail
from mailflock.similarity import shapes
from mailflock.similarity.layout import FLAGS, SIZES, SPANS, STEPS_PER_DOUBLING
from mailflock.similarity.picture import Picture, largest_picture
from mailflock.similarity.sketch import KEY_BYTES, Tokens, index_keys, shortened, sketch
from mailflock.similarity.words import words_of

MAX_SUBJECT_CHARS = 120
_EDGE_WORDS = 25
_MAX_LETTERS = 1000
_MAX_LINK_LETTERS = 300
_MIN_BRAND_LETTERS = 5
_BRANDED = 1000
_PICTURE_GRID = 16


class Fingerprint(NamedTuple):
    views: bytes
    """Laid out as `layout.VIEWS` says."""
    packed_keys: bytes
    subject: str
    """The only readable text; empty where none may be stored."""

    @property
    def keys(self) -> list[bytes]:
        """Index keys. Mails of one batch are likely to share at least one."""
        packed = self.packed_keys
        return [packed[at : at + KEY_BYTES] for at in range(0, len(packed), KEY_BYTES)]


def fingerprints_of(mails: Sequence[Mail]) -> list[Fingerprint]:
    """Each mail's fingerprint depends on that mail alone, but a few dozen at once cost much less each."""
    if not mails:
        return []
    contents = [own_content(mail) for mail in mails]
    pictures = [largest_picture(mail.attachments) for mail in mails]
    tokens = list(map(_tokens, mails, contents, pictures))
    least, counts = sketch(tokens)

    views = shortened(least)
    views[:, SPANS["word_counts"]] = np.minimum(counts[:, SPANS["words"]], 255)
    views[:, SPANS["bigrams"]] = _bigram_profiles([each["letters"] for each in tokens])
    views[:, SPANS["thumbnail"]] = _rows([picture.thumbnail for picture in pictures])
    views[:, SPANS["detail"]] = _rows([picture.detail for picture in pictures])
    views[:, SPANS["sizes"]] = list(map(_sizes, mails, contents, tokens, pictures))
    views[:, SPANS["flags"].start] = list(map(_flags, mails, contents, pictures))
    return [
        Fingerprint(row.tobytes(), keys, mail.subject[:MAX_SUBJECT_CHARS])
        for row, keys, mail in zip(views, index_keys(least), mails, strict=True)
    ]


def _rows(rows: list[bytes]) -> NDArray[np.uint8]:
    return np.frombuffer(b"".join(rows), np.uint8).reshape(len(rows), -1)


def _tokens(mail: Mail, content: Content, picture: Picture) -> Tokens:
    words = words_of(content.text)
    domains, paths, link_shapes = shapes.link_tokens(content.links)
    picture_size = b"%d %d" % (picture.width // _PICTURE_GRID, picture.height // _PICTURE_GRID)
    # The two never overlap, so that a short mail's shared greeting or tagline shows in only one.
    edge = min(_EDGE_WORDS, (len(words) + 1) // 2)
    return {
        "words": words,
        "phrases": words,
        "letters": b"".join(words)[:_MAX_LETTERS],
        "opening": words[:edge],
        "closing": words[-edge:],
        "subject": b" ".join(words_of(mail.subject)),
        "layout": shapes.line_shapes(content.lines),
        "tags": list(map(str.encode, content.tags)),
        "styles": shapes.style_tokens(content.styles),
        "header_order": shapes.header_order(mail),
        "header_shapes": shapes.header_shapes(mail),
        "mime_tree": list(map(str.encode, mail.structure)),
        "link_domains": domains,
        "link_paths": paths,
        "link_letters": b"/".join(paths)[:_MAX_LINK_LETTERS],
        "link_shapes": link_shapes,
        "sender": [mail.sender.encode()],
        "sender_domain": [shapes.registered_domain(mail.sender.rpartition("@")[2]).encode()],
        "sender_name": [b" ".join(words_of(mail.header("from").rpartition("<")[0]))],
        "attachments": [each.content.rstrip() for each in mail.attachments],
        "picture_size": [picture_size] if picture.width else [],
        "verbatim": _verbatim(mail, content),
        "file_shapes": [*picture.encoding, *shapes.file_shapes(mail, content.inline_pictures)],
    }


def _verbatim(mail: Mail, content: Content) -> list[bytes]:
    """Equal only for copies of one mail. Several tokens fill the view, so that it cannot agree by chance."""
    said = (mail.sender, mail.subject, mail.header("in-reply-to"), content.text)
    digest = xxh3_64_digest("\n".join(said).encode(errors="replace"))
    return [digest[at:] + digest[:at] for at in range(len(digest))] if any(said) else []


def _bigram_profiles(texts: list[bytes]) -> NDArray[np.float64]:
    """How common letter pairs are in each text, in hashed bins, relative to its fullest bin."""
    bins = SPANS["bigrams"].stop - SPANS["bigrams"].start
    firsts = np.frombuffer(b"".join(text[:-1] for text in texts), np.uint8)
    seconds = np.frombuffer(b"".join(text[1:] for text in texts), np.uint8)
    rows = np.arange(0, len(texts) * bins, bins).repeat([max(0, len(text) - 1) for text in texts])
    counts = np.bincount(rows + (firsts * 7 + seconds) % bins, minlength=len(texts) * bins).reshape(-1, bins)
    profiles: NDArray[np.float64] = counts * 255 // np.maximum(counts.max(axis=1, keepdims=True), 1)
    return profiles


def _sizes(mail: Mail, content: Content, tokens: Tokens, picture: Picture) -> list[int]:
    sizes = {
        "words": len(tokens["words"]),
        "lines": len(tokens["layout"]),
        "tags": len(tokens["tags"]),
        "links": len(tokens["link_shapes"]),
        "subject": len(tokens["subject"]),
        "attachments": len(mail.attachments),
        "inline_pictures": len(content.inline_pictures),
        "picture_width": picture.width,
        "picture_height": picture.height,
        "picture_bytes": picture.file_bytes,
        "brand": _BRANDED * _names_its_domain(mail, tokens),
    }
    return [min(255, round(STEPS_PER_DOUBLING * math.log2(1 + sizes[name]))) for name in SIZES]


def _names_its_domain(mail: Mail, tokens: Tokens) -> bool:
    """A firm's mail does. Two such mails from two domains are of two firms; a forged sender says nothing."""
    said = tokens["sender_name"][0].replace(b" ", b"") + tokens["letters"]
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
