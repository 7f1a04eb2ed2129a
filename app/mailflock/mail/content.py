"""A mail's own content: what its author or template wrote, without quotes, signature or list footer."""

import re
from typing import NamedTuple

from mailflock.mail.html import Page, read_html
from mailflock.mail.limits import MAX_LINES, MAX_LINKS, MAX_WORDS
from mailflock.mail.mail import Mail

_NO_PAGE = Page("", [], [])
# Enough for MAX_WORDS words even where links and indentation take most of the room.
_MAX_OWN_CHARS = 16 * MAX_WORDS
# A signature or footer longer than this is more likely the mail itself.
_MAX_FOOTER_CHARS = 700

_REPLY_PREFIX = re.compile(
    r"(?:\[[^\]]{0,40}\]\s*)?(?:re|aw|sv|antw|odp|fwd?|wg|tr|rv|回复|答复|转发)\s*(?:\[\d+\])?\s*[:：]",
    re.IGNORECASE,
)
_URL = re.compile(r"""((?:https?://|www\.)[^\s<>"'()\[\]]+)""")

# Patterns start at a line break, not at ^, because the regex engine finds a literal much faster.
_QUOTED_MAIL = re.compile(
    r"\n[ \t]{0,40}+(?:-{2,20} ?(?:Original [Mm]essage|Forwarded [Mm]essage|Ursprüngliche Nachricht) ?--"
    r"|\*?(?:From|Von|De|Van|Da|Från|Od|От|发件人|差出人) ?[:：][^\n]{1,200}\n(?:[^\n]{0,200}\n){0,2}?"
    r"[ \t]{0,40}\*?(?:Sent|Date|Gesendet|Envoyé|Enviado|Verzonden|Inviato|Skickat"
    r"|Отправлено|发送时间|送信日時)(?: el)? ?[:：])"
)
# ">From " is how mbox files escape a line, not a quote.
_QUOTED_LINE = r"\n[ \t]{0,8}+>(?!From )[^\n]*"
_QUOTED_LINES = re.compile(f"{_QUOTED_LINE}(?:{_QUOTED_LINE})*")
_FOOTER = re.compile(r"\n(?:-- ?|_{20,}|-{20,} ?)\n")
_BAR_QUOTE = re.compile(r"\n {0,8}+\|(?=\s)")
_PGP_HEAD = re.compile(r"-----BEGIN PGP SIGNED MESSAGE-----\n(?:Hash: .*\n)?")
_PGP_SIGNATURE = "\n-----BEGIN PGP SIGNATURE-----"
# What phones and mail apps sign with.
_TAGLINE = re.compile(
    r"(?:Sent (?:from|with|via|using) |Get Outlook for |Von meinem .* gesendet|Gesendet (?:von|mit) "
    r"|Envoyé de|Enviado d|Inviato da|Verstuurd van|Skickat från|Отправлено (?:с|из) "
    r"|发自我的|iPhoneから送信).{0,50}"
)
# A legal notice says both that the mail is secret, and what to do if it went astray.
_SECRET = ("onfidenti", "ONFIDENTI", "onfidencial", "ertraulich")
_ASTRAY = re.compile(r"intended\s+recipient|addressee|in\s+error|irrtümlich|par\s+erreur|por\s+error")
_PATCH_SUBJECT = re.compile(r"\[[^\]]{0,40}\b(?:PATCH|PULL)")


class Content(NamedTuple):
    text: str
    """Own visible text, from the HTML if that has any, with links taken out."""
    lines: list[str]
    """Own lines of the plain-text part, as they were laid out."""
    links: list[str]
    inline_pictures: list[str]
    """Their cid: links."""
    tags: list[str]
    in_thread: bool
    reply_subject: bool
    quotes: bool
    patch: bool


def own_content(mail: Mail) -> Content:
    in_thread = bool(mail.header("in-reply-to") or mail.header("references"))
    reply_subject = _REPLY_PREFIX.match(mail.subject) is not None
    page = read_html("\n".join(mail.html), is_reply=in_thread) if mail.html else _NO_PAGE
    on_list = "list-post" in mail.headers or "mailing-list" in mail.headers
    # A list appends its footer as a part of its own to mail that is not simply plain text.
    parts = [part for part in mail.plain if not (on_list and _is_footer(part))]
    plain, plain_quotes = _own_text(_in_plain_form("\n".join(parts), in_thread), on_list)
    shown, shown_quotes = _own_text(page.text, on_list)
    text = shown if mail.html and (shown or page.links) else plain
    pieces = _URL.split(text) if "://" in text or "www." in text else [text]
    links = [link for link in page.links if link[:4].lower() == "http"] + pieces[1::2]
    return Content(
        text=" ".join(pieces[::2]),
        lines=plain.split("\n", MAX_LINES)[:MAX_LINES] if plain else [],
        links=list(dict.fromkeys(links))[:MAX_LINKS],
        inline_pictures=[link for link in page.links if link[:4].lower() == "cid:"][:MAX_LINKS],
        tags=page.tags,
        in_thread=in_thread,
        reply_subject=reply_subject,
        quotes=plain_quotes or shown_quotes,
        patch=_PATCH_SUBJECT.search(mail.subject) is not None,
    )


def _is_footer(part: str) -> bool:
    return len(part) < _MAX_FOOTER_CHARS and _FOOTER.match("\n" + part.lstrip()) is not None


def _in_plain_form(text: str, in_thread: bool) -> str:
    """Without PGP's armour, and with each quote on a line that starts with ">"."""
    if signed := _PGP_HEAD.match(text.lstrip()):
        text = text.lstrip()[signed.end() :].partition(_PGP_SIGNATURE)[0].replace("\n- -", "\n-")
    return _BAR_QUOTE.sub("\n>", "\n" + text).replace("wrote:>", "wrote:\n>") if in_thread else text


def _own_text(text: str, on_list: bool) -> tuple[str, bool]:
    """The text without what it quotes and signs off with, and whether it quoted anything."""
    if not text:
        return "", False
    own, *quoted_mail = _QUOTED_MAIL.split("\n" + text, maxsplit=1)
    *before_quotes, last = _QUOTED_LINES.split(own)
    own = "".join([*map(_without_attribution, before_quotes), last]).rstrip()
    own = _without_legal_notices(own)
    for rule in _FOOTER.finditer(own, max(0, len(own) - _MAX_FOOTER_CHARS)):
        # Outside list mail a ruled line is decoration; only "-- " starts a signature.
        if (on_list or len(rule[0]) < 6) and own[: rule.start()].strip():
            own = own[: rule.start()]
            break
    above, _, last_line = own.rstrip().rpartition("\n")
    own = above if _TAGLINE.fullmatch(last_line.strip()) else own
    return own.strip()[:_MAX_OWN_CHARS].replace("\n>From ", "\nFrom "), bool(quoted_mail or before_quotes)


def _without_legal_notices(text: str) -> str:
    if not _says_secret(text):
        return text
    first, *others = text.lstrip().split("\n\n")
    kept = [each for each in others if not (_says_secret(each) and _ASTRAY.search(each))]
    return "\n\n".join([first, *kept])


def _says_secret(text: str) -> bool:
    return any(stem in text for stem in _SECRET)


def _without_attribution(text: str) -> str:
    """Drops a last line such as "On Monday, X wrote:", in any language."""
    text = text.rstrip()
    return text.rpartition("\n")[0] if text.endswith((":", "：")) else text
