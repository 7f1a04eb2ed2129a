"""kernel/fingerprint.c and kernel/minhash.c."""

import math

from xxhash import xxh3_64_digest, xxh3_64_intdigest

from mailflock.reading.fingerprint import MAX_SUBJECT_CHARS, Fingerprint
from mailflock.reading.layout import (
    BANDS,
    FINGERPRINT_BYTES,
    FLAGS,
    KEY_BYTES,
    SIZES,
    SKETCHES,
    SPANS,
    STEPS_PER_DOUBLING,
)
from mailflock.reading.links import registered_domain
from mailflock.reading.views import PATCH_SUBJECT
from reference import shapes
from reference.words import words_of

OF_LETTERS = ("letters", "subject")
_NO_TOKEN, _ODD, _ALL_BITS = xxh3_64_intdigest(b""), 0x9E3779B97F4A7C15, 2**64 - 1


def fingerprint_of(mail, content, files):
    picture, tokens = files.largest_picture(content.attachments), tokens_of(mail, content, files)
    views, least = bytearray(FINGERPRINT_BYTES), {}
    for view in SKETCHES:
        for slot, (value, occurrences) in _least_by_slot(view, tokens[view.name]).items():
            least[SPANS[view.name].start + slot] = value
            views[SPANS[view.name].start + slot] = value % 255 + 1
            if view.name == "words":
                views[SPANS["word_counts"].start + slot] = min(occurrences, 255)
    views[SPANS["thumbnail"]], views[SPANS["detail"]] = picture.thumbnail, picture.detail
    sizes, flags = sizes_of(mail, content, picture, tokens), flags_of(mail, content, picture)
    views[SPANS["sizes"]] = [
        min(round(STEPS_PER_DOUBLING * math.log2(sizes[each] + 1)), 255) for each in SIZES
    ]
    views[SPANS["flags"].start] = sum(flags[each] << bit for bit, each in enumerate(FLAGS))
    start = mail.subject.rfind(content.subject)
    tag_chars = len(mail.subject) - len(content.subject) if start < 0 else start
    views[SPANS["subject_tags"].start] = min(tag_chars, MAX_SUBJECT_CHARS)
    keys = b"" if content.is_sealed else b"".join(_key_of(band, least) for band in BANDS)
    return Fingerprint(bytes(views), keys, mail.masked_subject[:MAX_SUBJECT_CHARS])


def tokens_of(mail, content, files):
    """Returns each view's tokens as numbers: hashes, or for a view `OF_LETTERS` the bytes of its text."""
    words, picture = words_of(content.text), files.largest_picture(content.attachments)
    edge = min(25, (len(words) + 1) // 2)
    text = content.text if content.whole_text is None else content.whole_text
    said = "\n".join((mail.sender, mail.subject, mail.headers.get("in-reply-to", ""), text))
    said = content.only_files or said.encode(errors="replace")
    digest = xxh3_64_digest(said) * 2 if content.only_files or said.strip() else b""
    tokens = {
        "words": words,
        "phrases": words,
        "opening": words[:edge],
        "closing": words[-edge:],
        "enclosed": words_of(content.enclosed),
        "verbatim": [digest[at : at + 8] for at in range(8)],
        "sender": [mail.sender.encode(errors="replace")],
        "sender_domain": [registered_domain(mail.sender.rpartition("@")[2]).encode(errors="replace")],
        "sender_name": [b" ".join(_name_of(mail))],
        "picture_size": [b"%d %d" % (picture.width // 16, picture.height // 16)] if picture.width else [],
        "file_shapes": [*picture.encoding, *shapes.name_shapes(content)],
        **shapes.markup_tokens(mail, content),
        **shapes.header_tokens(mail),
        **shapes.part_tokens(mail),
        **shapes.link_tokens(content),
    }
    return {name: list(map(xxh3_64_intdigest, each)) for name, each in tokens.items()} | {
        "letters": b"".join(words)[:1000],
        "subject": b" ".join(words_of(content.subject)),
        "attachments": [each.token for each in content.attachments],
    }


def _name_of(mail):
    return words_of(mail.headers.get("from", "").rpartition("<")[0])


def sizes_of(mail, content, picture, tokens):
    labels = words_of(mail.sender.rpartition("@")[2].rpartition(".")[0].replace("-", ""))
    said = b"".join(_name_of(mail)) + tokens["letters"]
    return {
        "words": len(tokens["words"]),
        "lines": len(tokens["layout"]),
        "tags": len(content.tags),
        "links": len(content.links),
        "subject": len(tokens["subject"]),
        "attachments": len(content.attachments),
        "inline_pictures": len(content.inline_pictures),
        "picture_width": picture.width,
        "picture_height": picture.height,
        "picture_bytes": picture.file_bytes,
        "brand": 1000 * any(len(each) >= 5 and each in said for each in labels),
    }


def flags_of(mail, content, picture):
    return {
        "in_thread": content.in_thread,
        "reply_subject": content.reply_subject,
        "quotes": content.quotes,
        "list_mail": "list-post" in mail.headers,
        "html": bool(mail.html),
        "plain": bool(content.lines),
        "picture": picture.file_bytes > 0,
        "patch": bool(PATCH_SUBJECT.search(mail.subject)),
    }


def runs_of(view, tokens):
    """Returns the hash of each run of neighbouring tokens."""
    nothing = 0 if view.name in OF_LETTERS else _NO_TOKEN
    padded, runs = [*tokens, *[nothing] * view.gram], []
    for at, value in enumerate(tokens):
        if value != nothing:
            for following in padded[at + 1 : at + view.gram]:
                value = value * _ODD + following
            runs.append(_mixed(value) if view.gram > 1 else value)
    return runs


def _least_by_slot(view, tokens):
    """Returns for each slot its least hash, and how often that occurs."""
    slots = {}
    for value in runs_of(view, tokens):
        slots.setdefault((value & 0xFFFFFFFF) * view.size >> 32, []).append(value)
    return {slot: (min(values), values.count(min(values))) for slot, values in slots.items()}


def _key_of(band, least):
    places = [at for name in band.views.split() for at in range(FINGERPRINT_BYTES)[SPANS[name]]]
    lowest = sorted(least[at] for at in places[band.part :: band.parts] if at in least)[: band.width]
    salt = xxh3_64_intdigest(f"{band.views} {band.width} {band.part} {band.parts}".encode())
    total = salt + sum(lowest) + _ALL_BITS * (band.width - len(lowest))
    return _mixed(total).to_bytes(8)[:KEY_BYTES] if lowest else b""


def _mixed(value):
    for _ in range(2):
        value &= _ALL_BITS
        value = (value ^ value >> 32) * _ODD
    value &= _ALL_BITS
    return value ^ value >> 32
