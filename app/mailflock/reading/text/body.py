"""Separates what a mail's body says from what it quotes."""

import re
from itertools import filterfalse
from typing import NamedTuple

from mailflock.reading.mail import Attachment, Mail
from mailflock.reading.text.drawn_codes import without_drawn_blocks
from mailflock.reading.text.html import NO_PAGE, Page, page_with_quotes, read_html
from mailflock.reading.text.pushed_away import GAP_LINES, above_the_gap
from mailflock.reading.text.words import unstyled

# A signature or footer longer than this is more likely the mail itself.
MAX_FOOTER_CHARS = 700
FOOTER_RULE = re.compile(r"\n(?:-- ?|_{20,}|-{20,} ?)\n")

# Patterns start at a line break, not at ^, because the regex engine finds a literal much faster.
_QUOTED_MAIL = re.compile(
    r"\n[ \t]{0,40}+(?:-{2,40}+ ?(?:(?:Original [Mm]essage|Forwarded [Mm]essage|Ursprüngliche Nachricht) ?--"
    # Notes names who forwards, and in a reply has no label before "To:". GroupWise has one line.
    r"|Forwarded by )|To:(?>[^\n]{0,400}+\n){1,30}?[ \t]{0,40}+cc:|>>> [^\n]{1,200}(?<= >>>)(?=\s)"
    r"|\*?(?:From|Von|De|Van|Da|Från|Od|От|发件人|差出人) ?[:：][^\n]{1,200}\n(?:[^\n]{0,200}\n){0,2}?"
    r"[ \t]{0,40}\*?(?:Sent|Date|Gesendet|Envoyé|Enviado|Verzonden|Inviato|Skickat"
    r"|Отправлено|发送时间|送信日時)(?: el)? ?[:：])"
)
# Up to two lines such as "Begin forwarded message:", and then two or more such as "From: ...".
_FORWARD_HEAD = re.compile(
    r"\A(?:\s*+[^\n]{1,80}+(?=\n)){0,2}?(?>\n[\s>*]{0,40}+[\w -]{1,16}+[:：][^\n]{1,200}+){2,8}+(?:\n|\Z)"
)
# ">From " is how mbox files escape a line, not a quote.
_QUOTED_LINE = r"\n[ \t]{0,8}+>(?!From )[^\n]*"
_QUOTED_LINES = re.compile(f"{_QUOTED_LINE}(?:{_QUOTED_LINE})*")
_BAR_QUOTE = re.compile(r"\n {0,8}+\|(?=\s)")
_PGP_HEAD = re.compile(r"-----(?<![^\n]-----)BEGIN PGP SIGNED MESSAGE-----\n(?:Hash: .*\n)?")
_PGP_SIGNATURE = "\n-----BEGIN PGP SIGNATURE-----"
_ARMOUR = re.compile(
    r"-----BEGIN PGP MESSAGE-----(?:[^\n]*+\n){1,6}?[\w+/]{40}.*?(?:-----END PGP MESSAGE-----|\Z)", re.DOTALL
)
_PUBLIC_KEY = re.compile(
    r"-----BEGIN PGP PUBLIC KEY BLOCK-----\s*+(?>(?:Version|Comment): .{0,100}+\s*+){0,6}+"
    r"(?>[\w+/=]{1,80}+[^\S\n]*+\n\s*+)++-----END PGP PUBLIC KEY BLOCK-----"
)


class Body(NamedTuple):
    """Holds a mail's subject and texts without their quotes, before any block is left out."""

    subject: str
    plain: str
    page: Page
    has_html: bool
    in_thread: bool
    on_list: bool
    quotes: bool
    """This is true if quoted lines were taken out of `plain` or of the page's text."""
    drawn: tuple[Attachment, ...] = ()
    """These are pictures of the QR codes that the text or the markup drew."""


def body_of(mail: Mail) -> Body:
    in_thread = bool(mail.headers.get("in-reply-to") or mail.headers.get("references"))
    on_list = "list-post" in mail.headers or "mailing-list" in mail.headers
    plain, page, plain_quotes, shown_quotes = "", NO_PAGE, False, False
    if mail.plain:
        plain, plain_quotes = _without_quotes(_plain_text(mail, in_thread, on_list))
    if mail.html:
        page = read_html("\n".join(mail.html), is_reply=in_thread)
        shown, shown_quotes = _without_quotes(page.text)
        page = page._replace(text=shown)
    quotes = plain_quotes or shown_quotes
    plain, drawn = without_drawn_blocks(plain) if "█" in plain else (plain, [])
    return Body(
        mail.subject if mail.subject.isascii() else unstyled(mail.subject),
        plain,
        page,
        bool(mail.html),
        in_thread,
        on_list,
        quotes,
        page.drawn or tuple(drawn),
    )


def body_with_quotes(mail: Mail, body: Body) -> Body:
    """Returns the body with all that it quotes, but without the header of a forward."""
    page = page_with_quotes(body.page)
    texts = _plain_text(mail, body.in_thread, body.on_list), page.whole_text
    plain, shown = (unstyled(_FORWARD_HEAD.sub("\n", f"\n{text}", 1)) for text in texts)
    return body._replace(plain=plain, page=page._replace(text=shown), quotes=False)


def without_armour(body: Body) -> tuple[Body, list[Attachment]]:
    """Returns the body without its inline PGP messages and keys, and those messages as attachments."""
    text = body.plain or body.page.text
    if "BEGIN PGP PUBLIC KEY" in text:
        page = body.page._replace(text=_PUBLIC_KEY.sub("", body.page.text))
        body = body._replace(plain=_PUBLIC_KEY.sub("", body.plain), page=page)
    if not (armoured := _ARMOUR.findall(text) if "BEGIN PGP MESSAGE" in text else None):
        return body, []
    page = body.page._replace(text=_ARMOUR.sub("", body.page.text))
    files = [Attachment("application/pgp", "", each.encode(errors="replace")) for each in armoured]
    return body._replace(plain=_ARMOUR.sub("", body.plain), page=page), files


def without_history(text: str) -> str:
    """Returns a document's text without the earlier mails that Outlook has put below a reply."""
    quoted = _QUOTED_MAIL.search(text)
    # A memo has a sender and a date too.
    is_reply = quoted and "Date" not in quoted[0] and text[: quoted.start()].strip("_- \n")
    return text[: quoted.start()].rstrip("_ \n") if quoted and is_reply else text


def _plain_text(mail: Mail, in_thread: bool, on_list: bool) -> str:
    """Joins the plain parts, without a PGP signature and with each quote on a line that starts with ">"."""
    # A list appends its footer as a part of its own to mail that is not simply plain text. But a mail may
    # also have all of its text in its signature, which webmail lets a scammer write once for all copies.
    is_all = len(mail.structure) == 1 and "".join(mail.plain).lstrip().startswith(("-- \n", "--\n"))
    text = "\n".join(filterfalse(_is_footer, mail.plain) if on_list and not is_all else mail.plain)
    text = above_the_gap(text) if text.count("\n") > GAP_LINES else text
    # A gateway's banner may stand above it.
    if signed := _PGP_HEAD.search(text, 0, MAX_FOOTER_CHARS):
        body = text[signed.end() :].partition(_PGP_SIGNATURE)[0].replace("\n- -", "\n-")
        text = text[: signed.start()] + body
    return _BAR_QUOTE.sub("\n>", "\n" + text).replace("wrote:>", "wrote:\n>") if in_thread else text


def _is_footer(part: str) -> bool:
    return len(part) < MAX_FOOTER_CHARS and FOOTER_RULE.match("\n" + part.lstrip()) is not None


def _without_quotes(text: str) -> tuple[str, bool]:
    """Returns the text without its quotes and in plain letters, and whether it had any quotes."""
    if not text:
        return "", False
    own, *quoted_mail = _QUOTED_MAIL.split("\n" + text, maxsplit=1)
    *before_quotes, last = _QUOTED_LINES.split(own)
    kept = []
    for piece in map(str.rstrip, before_quotes):
        # This drops a last line such as "On Monday, X wrote:", in any language.
        kept.append(piece.rpartition("\n")[0] if piece.endswith((":", "：")) else piece)
    return unstyled("".join([*kept, last])), bool(quoted_mail or before_quotes)
