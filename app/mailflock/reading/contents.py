"""All that a mail says: in its body, under a forward header, in its attached files and in QR codes."""

import re
from collections.abc import Collection
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from xxhash import xxh3_128_digest

from mailflock.reading.attachments.kinds import is_encrypted, is_formality, kind_of
from mailflock.reading.attachments.opened import Opened, together
from mailflock.reading.attachments.sandbox import open_files
from mailflock.reading.content import URL, Content
from mailflock.reading.limits import MAX_LINKS, MAX_OPENED_FILES
from mailflock.reading.links import unwrapped
from mailflock.reading.mail import Attachment, Mail
from mailflock.reading.picture import Picture, is_picture, picture_of
from mailflock.reading.shapes import domain_of
from mailflock.reading.sifting import LeftOut, Sifted, sifted
from mailflock.reading.written import NO_PAGE, Written, written_in

_LETTER = re.compile(r"[^\W\d_]")
_ARMOUR = re.compile(
    r"-----BEGIN PGP MESSAGE-----(?:[^\n]*+\n){1,6}?[\w+/]{40}.*?(?:-----END PGP MESSAGE-----|\Z)", re.DOTALL
)
_NOTHING = Opened()
_AS_LETTERS = str.maketrans("0123456789", "ghjkmnpqrs")


class Files(NamedTuple):
    said: Opened = _NOTHING
    codes: Collection[Attachment] = ()
    """The pictures that are nothing but a code."""


def all_in(mail: Mail, left_out: LeftOut) -> Sifted:
    return contents_of(mail, written_in(mail), opened_in(mail, {}, left_out), left_out)


def contents_of(mail: Mail, written: Written, opened: Files, left_out: LeftOut) -> Sifted:
    if left_out.as_format_1:
        return sifted(mail, written, left_out)
    files, codes = opened
    if codes:
        written = written._replace(attachments=tuple(each for each in mail.attachments if each not in codes))
    if "BEGIN PGP MESSAGE" in (body := written.plain or written.page.text) and (
        armoured := _ARMOUR.findall(body)
    ):
        plain, shown = (_ARMOUR.sub("", text) for text in (written.plain, written.page.text))
        sealed = (Attachment("application/pgp", "", each.encode(errors="replace")) for each in armoured)
        page, attachments = written.page._replace(text=shown), (*written.attachments, *sealed)
        written = written._replace(plain=plain, page=page, attachments=attachments)
    found = sifted(mail, written, left_out)
    if not _LETTER.search(found.content.text):
        found = _instead_of_a_body(mail, written, found, files, left_out)
    if files is _NOTHING:
        return found
    links = dict.fromkeys([*found.content.links, *map(unwrapped, files.codes)])
    domains = [domain_of(link) for link in files.links if link not in files.codes]
    enclosed = " ".join([URL.sub(" ", files.text), *domains]).strip()
    return found._replace(content=found.content._replace(links=list(links)[:MAX_LINKS], enclosed=enclosed))


def opened_in(mail: Mail, decoded: dict[bytes, Picture], left_out: LeftOut) -> Files:
    """The pictures that it had to decode are added to `decoded`."""
    if left_out.as_format_1 or not mail.attachments:
        return Files()
    pictures = sorted(
        (each for each in mail.attachments if is_picture(each.content)), key=lambda each: -len(each.content)
    )
    wanted = [each for each in mail.attachments if kind_of(each)]
    for at, each in enumerate(pictures[:MAX_OPENED_FILES]):
        if (picture := picture_of(each.content, only_square=at > 0)).encoding:
            decoded[each.content] = picture
        wanted += [each] * picture.may_be_code
    found = {file: opened for file, opened in open_files(wanted[:MAX_OPENED_FILES]) if opened != _NOTHING}
    codes = [file for file, opened in found.items() if opened.is_only_code]
    return Files(together(found.values()) if found else _NOTHING, codes)


def _instead_of_a_body(
    mail: Mail, written: Written, body: Sifted, files: Opened, left_out: LeftOut
) -> Sifted:
    """Its encrypted bytes, or what it quotes, or what its files say."""
    content = body.content
    attached = [each for each in content.attachments if not is_formality(each)]
    sealed = [each.content for each in attached if is_encrypted(each)]
    if sealed and not (files.text or content.links or any(is_picture(each.content) for each in attached)):
        digest = xxh3_128_digest(b"".join(sealed))
        text = " ".join(digest[at : at + 4].hex().translate(_AS_LETTERS) for at in range(len(digest) - 3))
        bare = content._replace(
            subject="", text=text, whole_text=None, lines=[], only_files=digest, is_sealed=True
        )
        return body._replace(content=bare)
    if attached and not content.inline_pictures and not content.links:
        content = content._replace(
            only_files=b"".join(sorted(xxh3_128_digest(each.content.rstrip()) for each in attached))
        )
    # A real reply or forward names the mail that it quotes.
    if not written.in_thread and (written.quotes or written.page.has_quotes):
        whole = written_in(mail, keeps_quotes=True)._replace(attachments=written.attachments)
        if _LETTER.search((quoted := sifted(mail, whole, left_out)).content.text):
            return _beside(quoted, body, quoted.content)
    if not (files.text.strip() or files.links):
        return body._replace(content=content)
    # The body's markup is only the mail program's.
    inner = sifted(
        replace(mail, html=()),
        written._replace(plain=files.text, page=NO_PAGE._replace(links=files.links)),
        left_out,
    )
    links = list(islice(dict.fromkeys(content.links + inner.content.links), MAX_LINKS))
    merged = inner.content._replace(
        links=links, tags=files.tags or content.tags, only_files=content.only_files
    )
    return _beside(inner, body, merged._replace(inline_pictures=content.inline_pictures, frame=content.frame))


def _beside(inner: Sifted, body: Sifted, content: Content) -> Sifted:
    return Sifted(content, body.blocks + inner.blocks, body.common | inner.common)
