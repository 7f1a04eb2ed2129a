"""What a mail says besides what it quotes."""

import re
from typing import NamedTuple

from mailflock.reading.html import Page, read_html
from mailflock.reading.mail import Attachment, Mail
from mailflock.reading.styled import unstyled

# A signature or footer longer than this is more likely the mail itself.
MAX_FOOTER_CHARS = 700
FOOTER_RULE = re.compile(r"\n(?:-- ?|_{20,}|-{20,} ?)\n")

NO_PAGE = Page("", [], [], [])
# Patterns start at a line break, not at ^, because the regex engine finds a literal much faster.
_QUOTED_MAIL = re.compile(
    r"\n[ \t]{0,40}+(?:-{2,20} ?(?:Original [Mm]essage|Forwarded [Mm]essage|Ursprüngliche Nachricht) ?--"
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


class Written(NamedTuple):
    subject: str
    plain: str
    page: Page
    attachments: tuple[Attachment, ...]
    in_thread: bool
    on_list: bool
    quotes: bool


def written_in(mail: Mail, *, keeps_quotes: bool = False, as_format_1: bool = False) -> Written:
    in_thread, page = bool(mail.header("in-reply-to") or mail.header("references")), NO_PAGE
    if mail.html:
        markup = "\n".join(mail.html)
        page = read_html(markup, is_reply=in_thread, keeps_quotes=keeps_quotes, as_format_1=as_format_1)
    on_list = "list-post" in mail.headers or "mailing-list" in mail.headers
    # A list appends its footer as a part of its own to mail that is not simply plain text.
    parts = [part for part in mail.plain if not (on_list and _is_footer(part))]
    subject, plain, shown = mail.subject, _in_plain_form("\n".join(parts), in_thread), page.text
    plain_quotes = shown_quotes = False
    if keeps_quotes:
        plain, shown = (_FORWARD_HEAD.sub("\n", f"\n{text}", 1) for text in (plain, shown))
    else:
        (plain, plain_quotes), (shown, shown_quotes) = _without_quotes(plain), _without_quotes(shown)
    if not as_format_1:
        subject, plain, shown = map(unstyled, (subject, plain, shown))
    page, quotes = page._replace(text=shown), plain_quotes or shown_quotes
    return Written(subject, plain, page, mail.attachments, in_thread, on_list, quotes)


def _is_footer(part: str) -> bool:
    return len(part) < MAX_FOOTER_CHARS and FOOTER_RULE.match("\n" + part.lstrip()) is not None


def _in_plain_form(text: str, in_thread: bool) -> str:
    """Without PGP's armour, and with each quote on a line that starts with ">"."""
    # A gateway's banner may stand above it.
    if signed := _PGP_HEAD.search(text, 0, MAX_FOOTER_CHARS):
        body = text[signed.end() :].partition(_PGP_SIGNATURE)[0].replace("\n- -", "\n-")
        text = text[: signed.start()] + body
    return _BAR_QUOTE.sub("\n>", "\n" + text).replace("wrote:>", "wrote:\n>") if in_thread else text


def _without_quotes(text: str) -> tuple[str, bool]:
    """With whether it had any."""
    if not text:
        return "", False
    own, *quoted_mail = _QUOTED_MAIL.split("\n" + text, maxsplit=1)
    *before_quotes, last = _QUOTED_LINES.split(own)
    return "".join([*map(_without_attribution, before_quotes), last]), bool(quoted_mail or before_quotes)


def _without_attribution(text: str) -> str:
    """Drops a last line such as "On Monday, X wrote:", in any language."""
    text = text.rstrip()
    return text.rpartition("\n")[0] if text.endswith((":", "：")) else text
