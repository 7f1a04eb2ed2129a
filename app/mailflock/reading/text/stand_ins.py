"""Adds what a mail's files say to its content, and finds what stands in for a body that has no letters."""

from xxhash import xxh3_128_digest

from mailflock.kernel import native
from mailflock.reading.attachments.files import File
from mailflock.reading.attachments.readers import FileContent
from mailflock.reading.blocks import LeftOut
from mailflock.reading.limits import MAX_LINKS
from mailflock.reading.links import URL, unwrapped
from mailflock.reading.mail import Mail
from mailflock.reading.text.appended import appended_span
from mailflock.reading.text.body import Body, body_with_quotes
from mailflock.reading.text.content import Content, Remainder
from mailflock.reading.text.html import NO_PAGE

_AS_LETTERS = str.maketrans("0123456789", "ghjkmnpqrs")


def with_enclosed(found: Remainder, said: FileContent) -> Remainder:
    """Adds what the mail's files say and link to, and the links of its QR codes."""
    links = list(dict.fromkeys([*found.content.links, *map(unwrapped, said.codes)]))[:MAX_LINKS]
    domains = [native.domain_of(link) for link in said.links if link not in said.codes]
    added = appended_span(said.text)
    enclosed = " ".join([URL.sub(" ", said.text[: added.start] + said.text[added.stop :]), *domains]).strip()
    return found._replace(content=found.content._replace(links=links, enclosed=enclosed))


def with_a_stand_in(
    mail: Mail, body: Body, files: tuple[File, ...], said: FileContent, found: Remainder, left_out: LeftOut
) -> Remainder:
    """Takes as the mail's text its encrypted bytes, or else what it quotes, or else what its files say."""
    content = found.content
    attached = [each for each in content.attachments if not each.is_formality]
    ciphertext = b"".join([each.ciphertext for each in attached])
    if ciphertext and not (said.text or content.links or any(each.is_picture for each in attached)):
        return found._replace(content=_sealed(content, ciphertext))
    if attached and not content.inline_pictures and not content.links:
        content = content._replace(only_files=b"".join(sorted([each.digest for each in attached])))
    # A real reply or forward names the mail that it quotes.
    if not body.in_thread and (body.quotes or body.page.with_quotes is not None):
        quoted = native.remainder_of(mail, body_with_quotes(mail, body), files, left_out)
        both = Remainder(quoted.content, found.blocks + quoted.blocks, found.common | quoted.common)
        if native.has_letters(quoted.content.text):
            return both
        # The look-up must see each block that was left out as common.
        found = both if quoted.common - found.common else found
    if not (said.text.strip() or said.links):
        return found._replace(content=content)
    # The body's markup is only the mail program's.
    as_body = body._replace(plain=said.text, page=NO_PAGE._replace(links=said.links), has_html=False)
    inner = native.remainder_of(mail, as_body, files, left_out)
    merged = inner.content._replace(
        links=list(dict.fromkeys(content.links + inner.content.links))[:MAX_LINKS],
        tags=said.tags or content.tags,
        only_files=content.only_files,
        inline_pictures=content.inline_pictures,
        frame=content.frame,
    )
    return Remainder(merged, found.blocks + inner.blocks, found.common | inner.common)


def _sealed(content: Content, ciphertext: bytes) -> Content:
    """Spells a digest of encrypted bytes as words, so that the mail is like its exact copies alone."""
    digest = xxh3_128_digest(ciphertext)
    text = " ".join(digest[at : at + 4].hex().translate(_AS_LETTERS) for at in range(len(digest) - 3))
    bare = content._replace(subject="", text=text, whole_text=None, lines="")
    return bare._replace(only_files=digest, is_sealed=True)
